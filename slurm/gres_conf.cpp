#include "slurm/gres_conf.hpp"

#include <algorithm>
#include <cctype>

#include "core/config/config.hpp"
#include "core/config/hostlist.hpp"
#include "core/config/slurm_conf.hpp"

namespace sanity::slurm {
namespace {

constexpr std::int64_t most_gres_gpus = 4096;

struct TypeCount {
  std::string type;
  std::int64_t count = 0;
};

std::vector<ConfLine> lines_if_present(const fs::path& file) {
  return fs::exists(file) ? read_conf_lines(file) : std::vector<ConfLine>();
}

bool hostlist_has(const std::string& hostlist, const std::string& node) {
  return std::ranges::count(expand_hostlist(hostlist), node) > 0;
}

// Nothing if slurm.conf has no line for the node.
std::optional<std::string> gres_of_node(const std::vector<ConfLine>& slurm_conf, const std::string& node) {
  std::string by_default;
  for (const ConfLine& line : slurm_conf) {
    const auto nodes = value_of(line, "nodename");
    if (!nodes) continue;
    std::string gres = value_of(line, "gres").value_or(by_default);
    if (lower(*nodes) == "default") by_default = gres;
    if (hostlist_has(*nodes, node)) return gres;
  }
  return std::nullopt;
}

// Of "gpu:a100:2(S:0-1),shard:8,gpu:t4:no_consume:1". A type that comes twice keeps its first place.
std::vector<TypeCount> gpu_types_in(const std::string& gres) {
  std::vector<TypeCount> types;
  for (const std::string& entry : split(lower(gres), ",")) {
    auto parts = split(entry.substr(0, entry.find('(')), ":");
    std::erase(parts, "no_consume");
    if (parts.empty() || parts.front() != "gpu") continue;
    std::int64_t count = 1;
    if (std::isdigit(static_cast<unsigned char>(parts.back().front())) != 0) {
      count = parse_integer(parts.back(), 0, most_gres_gpus);
      parts.pop_back();
    }
    const std::string type = parts.size() > 1 ? parts[1] : "";
    const auto known = std::ranges::find(types, type, &TypeCount::type);
    (known == types.end() ? types.emplace_back(TypeCount{type}) : *known).count += count;
  }
  std::erase_if(types, [](const TypeCount& type) { return type.count == 0; });
  return types;
}

AutoDetect parse_autodetect(const std::string& value) {
  const auto has = [text = lower(value)](std::string_view word) { return text.find(word) != std::string::npos; };
  if (has("full")) return AutoDetect::full;
  if (has("nvml")) return AutoDetect::nvml;
  if (has("rsmi") || has("oneapi") || has("nrt")) return AutoDetect::other_vendor;
  return has("nvidia") ? AutoDetect::nvidia : AutoDetect::off;
}

std::vector<GresGpu> gpus_of_line(const ConfLine& line) {
  if (lower(value_of(line, "name").value_or("")) != "gpu") return {};
  GresGpu gpu{.type = lower(value_of(line, "type").value_or(""))};
  const auto links = split(value_of(line, "links").value_or(value_of(line, "link").value_or("")), ",");
  if (const auto itself = std::ranges::find(links, "-1"); itself != links.end()) {
    gpu.link_place = static_cast<int>(itself - links.begin());
  }
  if (const auto together = value_of(line, "multiplefiles")) {
    gpu.files = expand_hostlist(*together);
    return {gpu};
  }
  const auto files = expand_hostlist(value_of(line, "file").value_or(value_of(line, "files").value_or("")));
  std::vector<GresGpu> gpus;
  if (files.empty()) gpus.assign(parse_integer(value_of(line, "count").value_or("1"), 0, most_gres_gpus), gpu);
  for (const std::string& file : files) gpus.emplace_back(gpu).files = {file};
  return gpus;
}

NodeGres parse_gres_conf(const std::vector<ConfLine>& lines, const std::string& node) {
  NodeGres gres;
  std::vector<GresGpu> of_this_node;
  std::optional<AutoDetect> own_detect;
  for (const ConfLine& line : lines) {
    // For all nodes, it counts only at the start of a line.
    const bool for_all = line.front().key == "autodetect";
    if (for_all) gres.detect = parse_autodetect(line.front().value);
    const auto nodes = value_of(line, "nodename");
    if (nodes && !hostlist_has(*nodes, node)) continue;
    if (const auto detect = value_of(line, "autodetect"); detect && nodes && !for_all) {
      own_detect = parse_autodetect(*detect);
    }
    std::ranges::move(gpus_of_line(line), std::back_inserter(nodes ? of_this_node : gres.gpus));
  }
  // Wherever they stand, Slurm takes the lines with a NodeName= after those without.
  std::ranges::move(of_this_node, std::back_inserter(gres.gpus));
  gres.detect = own_detect.value_or(gres.detect);
  return gres;
}

// Each type takes the first GPUs that gres.conf lists for it, and the rest are left out. No type takes any.
std::vector<GresGpu> take_by_type(const std::vector<TypeCount>& types, std::vector<GresGpu> listed) {
  std::vector<GresGpu> gpus;
  for (const TypeCount& wanted : types) {
    for (std::int64_t taken = 0; taken < wanted.count; ++taken) {
      const auto next = wanted.type.empty() ? listed.begin() : std::ranges::find(listed, wanted.type, &GresGpu::type);
      gpus.emplace_back(next == listed.end() ? GresGpu() : *next).type = wanted.type;
      if (next != listed.end()) listed.erase(next);
    }
  }
  return gpus;
}

std::optional<int> number_at_end(const std::string& file) {
  const std::string digits = file.substr(file.find_last_not_of("0123456789") + 1);
  return digits.empty() || digits.size() > 6 ? std::nullopt : std::optional(std::stoi(digits));
}

}  // namespace

NodeGres read_node_gres(const std::string& node, const fs::path& gres_conf) {
  NodeGres gres = parse_gres_conf(lines_if_present(gres_conf), node);
  // SLURM_CONF may give the file another name.
  const fs::path folder = gres_conf.parent_path();
  const fs::path file = slurm_conf_path().parent_path() == folder ? slurm_conf_path() : folder / "slurm.conf";
  const auto slurm_conf = lines_if_present(file);
  const auto own = gres_of_node(slurm_conf, node);
  const auto types = gpu_types_in(own.value_or(""));
  gres.dynamic = !own && fs::exists(file);
  gres.counted = !types.empty();
  if (gres.counted) gres.gpus = take_by_type(types, std::move(gres.gpus));
  for (const ConfLine& line : slurm_conf) {
    if (const auto flags = value_of(line, "prologflags")) {
      gres.prolog_in_job = std::ranges::count(split(lower(*flags), ","), "runinjob") > 0;
    }
  }
  return gres;
}

bool is_mig_instance(const GresGpu& gpu) {
  return std::ranges::any_of(
      gpu.files, [](const std::string& file) { return fs::path(file).filename().string().starts_with("nvidia-cap"); });
}

std::vector<int> minors_of(const GresGpu& gpu) {
  std::vector<int> minors;
  for (const fs::path file : gpu.files) {
    std::error_code no_link;
    for (const std::string name : {file.filename(), fs::canonical(file, no_link).filename()}) {
      const auto minor = number_at_end(name);
      if (!minor || name != "nvidia" + std::to_string(*minor)) continue;
      minors.push_back(*minor);
      break;
    }
  }
  // Slurm takes the number at the end of any other name too. Those of MIG and of /dev/dri count other things.
  if (minors.empty() && gpu.files.size() == 1 && !is_mig_instance(gpu) && !gpu.files[0].starts_with("/dev/dri/")) {
    if (const auto minor = number_at_end(gpu.files[0])) minors.push_back(*minor);
  }
  return minors;
}

}  // namespace sanity::slurm
