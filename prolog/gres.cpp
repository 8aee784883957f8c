#include "prolog/gres.hpp"

#include <algorithm>
#include <fstream>
#include <map>

#include "core/config.hpp"
#include "core/hostlist.hpp"

namespace sanity {
namespace {

struct NodeGres {
  bool detected = false;
  std::vector<std::string> files;
};

// NOLINTNEXTLINE(misc-no-recursion): Include nests, to a bounded depth
void read_gres(const std::filesystem::path& file, const std::string& node, NodeGres& gres, int depth = 0) {
  std::ifstream stream(file);
  for (std::string line, more; std::getline(stream, line);) {
    while (trim(line).ends_with('\\') && std::getline(stream, more)) line.replace(line.rfind('\\'), line.size(), more);
    const auto words = split(line.substr(0, line.find('#')), " \t");
    if (words.size() == 2 && lower(words[0]) == "include" && depth < 8) {
      read_gres(file.parent_path() / words[1], node, gres, depth + 1);
    }
    std::map<std::string, std::string> keys;
    for (const std::string& word : words) {
      const auto equals = word.find('=');
      if (equals == std::string::npos) continue;
      std::string& value = keys[lower(word.substr(0, equals))] = word.substr(equals + 1);
      std::erase(value, '"');
    }
    if (keys.contains("nodename") && std::ranges::count(expand_hostlist(keys["nodename"]), node) == 0) continue;
    if (keys.contains("autodetect")) gres.detected = lower(keys["autodetect"]) != "off";
    if (lower(keys["name"]) != "gpu") continue;
    for (const char* key : {"file", "files"}) {
      std::ranges::move(expand_hostlist(keys[key]), std::back_inserter(gres.files));
    }
  }
}

}  // namespace

Selection select_job_gpus(std::string_view indices, std::string_view visible, const std::string& node,
                          const std::filesystem::path& gres_conf) {
  if (visible.starts_with("MIG-") || visible.starts_with("GPU-") || visible.find(",MIG-") != std::string_view::npos) {
    return {DeviceKind::cuda, GpuNumbering::uuid, split(visible, ",")};
  }
  Selection selection{DeviceKind::cuda, GpuNumbering::pci_order, split(indices, ",")};
  if (selection.ids.empty()) return {};

  NodeGres gres;
  read_gres(gres_conf, node, gres);
  if (gres.detected || gres.files.empty()) return selection;

  // Without AutoDetect the indices follow the order of File=.
  selection.numbering = GpuNumbering::minor;
  for (std::string& id : selection.ids) {
    const std::string& file = gres.files[parse_integer(id, 0, std::ssize(gres.files) - 1)];
    id = file.substr(file.find_last_not_of("0123456789") + 1);
    if (id.empty()) throw InputError(gres_conf.string() + ": " + file + " is not a GPU's device file.");
  }
  return selection;
}

int count_gres_gpus(const std::string& node, const std::filesystem::path& gres_conf) {
  NodeGres gres;
  try {
    read_gres(gres_conf, node, gres);
  } catch (const InputError&) {
    return 0;
  }
  // MIG instances have files of other names.
  constexpr std::string_view stem = "/dev/nvidia";
  return static_cast<int>(std::ranges::count_if(gres.files, [&](const std::string& file) {
    return file.starts_with(stem) && file.find_first_not_of("0123456789", stem.size()) == std::string::npos;
  }));
}

std::filesystem::path gres_conf_path() {
  return slurm_conf_path().parent_path() / "gres.conf";
}

}  // namespace sanity
