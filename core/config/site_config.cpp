#include "core/config/keys.hpp"

#include "core/catalogue/catalogue.hpp"
#include "core/config/hostlist.hpp"
#include "core/config/scripts_config.hpp"

namespace sanity::inline core {
namespace {

void read_override(const Setting& entry, EventOverrides& overrides) {
  std::string code;
  std::optional<EventVerdict> verdict;
  read_group(entry,
             {{"code", [&](const Setting& s) { code = lower(as_text(s)); }},
              {"verdict", [&](const Setting& s) { verdict = parse_name<EventVerdict>("verdict", as_text(s)); }}});
  std::erase(code, ' ');
  if (code.empty() || !verdict) throw InputError("an override needs a 'code' and a 'verdict'.");
  overrides[code] = *verdict;
}

std::vector<std::string> as_ports(const Setting& setting) {
  auto ports = split(join(as_texts(setting), ","), ", ");
  for (std::string& port : ports) {
    if (port.find(':') == std::string::npos) port += ":1";
  }
  return ports;
}

std::vector<std::string> as_mounts(const Setting& setting) {
  std::vector<std::string> mounts;
  for (const std::string& text : as_texts(setting)) {
    const fs::path path = fs::path(trim(text)).lexically_normal();
    if (!path.is_absolute()) throw InputError("'" + printable(text, 60) + "' is not an absolute path.");
    mounts.push_back(path.has_filename() ? path : path.parent_path());
  }
  return mounts;
}

NetworkFloor read_network_floor(const Setting& entry) {
  NetworkFloor floor;
  read_group(entry,
             {{"check", [&](const Setting& s) { floor.check = find_check(as_text(s)).name; }},
              {"gb_per_s", number_into(floor.gb_per_s, 0, 1e6)},
              {"size", [&](const Setting& s) { floor.bytes = parse_size(as_text(s), 1, std::int64_t{1} << 39); }},
              {"ranks", integer_into(floor.ranks, 1 << 24)}});
  if (floor.check.empty() || floor.gb_per_s == 0) throw InputError("a floor needs a 'check' and 'gb_per_s'.");
  if (find_check(floor.check).kind != CheckKind::communication) throw InputError(floor.check + " is not a collective.");
  return floor;
}

Floor read_floor(const Setting& entry) {
  Floor floor{.tflops = -1};
  read_group(entry, {{"model", [&](const Setting& s) { floor.model = as_text(s); }},
                     {"tflops", number_into(floor.tflops, 0, 1e6)}});
  if (split(floor.model, " -_").empty() || floor.tflops < 0) throw InputError("a floor needs a 'model' and 'tflops'.");
  return floor;
}

}  // namespace

Keys site_keys(Site& site, Thresholds& thresholds) {
  Expect& expect = site.expect;
  const auto read_overrides = [&](const Setting& list) {
    site.event_overrides.clear();
    read_list(list, [&](const Setting& entry) { read_override(entry, site.event_overrides); });
  };
  return {
      {"expect", group_of({{"gpus", integer_into(expect.gpus, 256)},
                           {"nvlinks", integer_into(expect.nvlinks, 256)},
                           {"sm_clock_mhz", integer_into(expect.sm_clock_mhz, 10'000)},
                           {"pcie_generation", integer_into(expect.pcie_generation, 16)},
                           {"pcie_width", integer_into(expect.pcie_width, 32)},
                           {"ports", [&](const Setting& s) { expect.ports = as_ports(s); }},
                           {"port_rate_gbps", number_into(expect.port_rate_gbps, 0, 1e5)},
                           {"mounts", [&](const Setting& s) { expect.mounts = as_mounts(s); }}})},
      {"gemm", group_of({{"floors", list_into(thresholds.gemm_floors, read_floor)},
                         {"gpu_tolerance_percent", number_into(thresholds.gpu_tolerance_percent, 1, 100)},
                         {"cpu_tolerance_percent", number_into(thresholds.cpu_tolerance_percent, 1, 100)}})},
      {"host", group_of({{"scripts", [&](const Setting& s) { read_scripts(s, site.scripts); }}})},
      {"kernel_log", group_of({{"overrides", read_overrides}})},
  };
}

Keys network_threshold_keys(Thresholds& thresholds) {
  return {{"floors", list_into(thresholds.network_floors, read_network_floor)},
          {"tolerance_percent", number_into(thresholds.network_tolerance_percent, 1, 100)}};
}

void read_node_groups(const Setting& list, Config& config) {
  config.node_groups.clear();
  config.thresholds.by_node.clear();
  const Thresholds whole = config.thresholds;
  read_list(list, [&](const Setting& entry) {
    NodeGroup group{.site = config.site};
    const auto thresholds = std::make_shared<Thresholds>(whole);
    Keys keys = site_keys(group.site, *thresholds);
    keys.emplace_back("network", group_of(network_threshold_keys(*thresholds)));
    keys.emplace_back("nodes", [&](const Setting& s) { group.nodes = expand_hostlist(as_text(s)); });
    read_group(entry, keys);
    if (group.nodes.empty()) throw InputError("a node group needs 'nodes'.");
    for (const std::string& node : group.nodes) config.thresholds.by_node.emplace(node, thresholds);
    config.node_groups.push_back(std::move(group));
  });
}

}  // namespace sanity::inline core
