#include "core/config.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "core/catalogue.hpp"
#include "core/config_reader.hpp"
#include "core/hostlist.hpp"

namespace sanity {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> as_checks(const Setting& setting) {
  auto words = split(join(as_texts(setting), ","), ",");
  std::erase_if(words, [](const std::string& word) { return lower(word) == "none"; });
  return expand_checks(words);
}

template <Named Enum>
auto name_into(Enum& value) {
  return [&value](const Setting& s) { value = parse_name<Enum>("value", as_text(s)); };
}

auto duration_into(std::chrono::seconds& value) {
  return [&value](const Setting& s) { value = as_duration(s); };
}

auto path_into(fs::path& value) {
  return [&value](const Setting& s) { value = as_path(s); };
}

auto number_into(double& value, double min, double max) {
  return [&value, min, max](const Setting& s) { value = as_number(s, min, max); };
}

auto group_of(Keys keys) {
  return [keys = std::move(keys)](const Setting& s) { read_group(s, keys); };
}

// A later file's list replaces an earlier one's.
template <typename Entry, typename Read>
auto list_into(std::vector<Entry>& entries, Read read_entry) {
  return [&entries, read_entry](const Setting& list) {
    entries.clear();
    read_list(list, [&](const Setting& entry) { entries.push_back(read_entry(entry)); });
  };
}

Keys policy_keys(Policy& policy) {
  return {
      {"mode", name_into(policy.mode)},
      {"default_checks", [&](const Setting& s) { policy.default_checks = as_checks(s); }},
      {"required_checks", [&](const Setting& s) { policy.required_checks = as_checks(s); }},
      {"on_fail", name_into(policy.on_fail)},
      {"on_inconclusive", name_into(policy.on_inconclusive)},
      {"max_restarts", [&](const Setting& s) { policy.max_restarts = as_integer(s, 0, max_restarts_limit); }},
      {"timeout", duration_into(policy.timeout)},
  };
}

Keys site_policy_keys(Config& config) {
  Keys keys = policy_keys(config.policy);
  Brake& brake = config.brake;
  keys.emplace_back("brake",
                    group_of({
                        {"max_nodes", [&](const Setting& s) { brake.max_nodes = as_integer(s, 1, max_hosts); }},
                        {"window", duration_into(brake.window)},
                        {"max_percent", number_into(brake.max_percent, 0, 100)},
                    }));
  return keys;
}

Partition read_partition(const Setting& entry, const Config& config) {
  Partition partition{.policy = config.policy};
  Keys keys = policy_keys(partition.policy);
  keys.emplace_back("name", [&](const Setting& s) { partition.name = as_text(s); });
  read_group(entry, keys);
  if (partition.name.empty()) throw InputError("a partition needs a 'name'.");
  if (std::ranges::count(config.partitions, partition.name, &Partition::name) > 0) {
    throw InputError("partition '" + printable(partition.name, 60) + "' is given twice.");
  }
  return partition;
}

auto integer_into(int& value, int max) {
  return [&value, max](const Setting& s) { value = as_integer(s, 0, max); };
}

SiteScript read_script(const Setting& entry) {
  SiteScript script;
  constexpr auto actions = std::to_array<std::string_view>({"drain", "warn"});
  read_group(entry,
             {{"name", [&](const Setting& s) { script.name = as_text(s); }},
              {"command", [&](const Setting& s) { script.command = as_texts(s); }},
              {"timeout", [&](const Setting& s) { script.timeout_seconds = static_cast<int>(as_duration(s).count()); }},
              {"on_fail", [&](const Setting& s) { script.drains = choose("action", as_text(s), actions) == 0; }}});
  if (script.command.empty() || !script.command.front().starts_with('/')) {
    throw InputError("a script needs a 'command': a program's absolute path, or a list of that and its arguments.");
  }
  if (script.name.empty()) script.name = fs::path(script.command.front()).filename();
  return script;
}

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

Keys site_keys(Site& site) {
  Expect& expect = site.expect;
  const auto read_overrides = [&](const Setting& list) {
    site.event_overrides.clear();
    read_list(list, [&](const Setting& entry) { read_override(entry, site.event_overrides); });
  };
  return {
      {"expect", group_of({{"gpus", integer_into(expect.gpus, 256)},
                           {"nvlinks", integer_into(expect.nvlinks, 256)},
                           {"pcie_generation", integer_into(expect.pcie_generation, 16)},
                           {"pcie_width", integer_into(expect.pcie_width, 32)},
                           {"ports", [&](const Setting& s) { expect.ports = as_ports(s); }},
                           {"port_rate_gbps", number_into(expect.port_rate_gbps, 0, 1e5)},
                           {"mounts", [&](const Setting& s) { expect.mounts = as_mounts(s); }}})},
      {"host", group_of({{"scripts", list_into(site.scripts, read_script)}})},
      {"kernel_log", group_of({{"overrides", read_overrides}})},
  };
}

NodeGroup read_node_group(const Setting& entry, const Site& whole) {
  NodeGroup group{.site = whole};
  Keys keys = site_keys(group.site);
  keys.emplace_back("nodes", [&](const Setting& s) { group.nodes = expand_hostlist(as_text(s)); });
  read_group(entry, keys);
  if (group.nodes.empty()) throw InputError("a node group needs 'nodes'.");
  return group;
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

PlannedDrill read_drill(const Setting& entry) {
  PlannedDrill planned;
  Drill& drill = planned.drill;
  std::optional<DrillKind> kind;
  const auto read_nodes = [&](const Setting& s) {
    planned.nodes = expand_hostlist(as_text(s));
    if (planned.nodes.empty()) throw InputError("names no node. Leave the key out to drill every node.");
  };
  read_group(entry,
             {{"node", read_nodes},
              {"fault", [&](const Setting& s) { kind = parse_name<DrillKind>("fault", as_text(s)); }},
              {"stage", [&](const Setting& s) { planned.stage = parse_name<Stage>("stage", as_text(s)); }},
              {"device", [&](const Setting& s) { drill.device = as_integer(s, 0, 255); }},
              {"slowdown", number_into(drill.slowdown, 1, 100)},
              {"seed", [&](const Setting& s) { drill.seed = as_integer(s, 0, std::numeric_limits<int>::max()); }}});
  if (!kind) throw InputError("a drill needs a 'fault'.");
  drill.kind = *kind;
  return planned;
}

std::vector<std::string> as_environment(const Setting& setting) {
  auto variables = as_texts(setting);
  for (const std::string& variable : variables) {
    const auto stop = variable.find_first_of("= \t");
    if (stop == 0 || stop == std::string::npos || variable[stop] != '=') {
      throw InputError("'" + printable(variable, 60) + "' is not of the form NAME=VALUE.");
    }
  }
  return variables;
}

fs::path as_required_path(const Setting& setting) {
  if (as_text(setting).empty()) throw InputError("expected an absolute path.");
  return as_path(setting);
}

Keys top_keys(Config& config) {
  Limits& limits = config.limits;
  Thresholds& thresholds = config.thresholds;
  Keys keys = {
      {"state_dir", [&](const Setting& s) { config.state_dir = as_required_path(s); }},
      {"shared_dir", path_into(config.shared_dir)},
      {"keep_reports", duration_into(config.keep_reports)},
      {"turn_lock", path_into(config.turn_lock)},
      {"environment", [&](const Setting& s) { config.environment = as_environment(s); }},
      {"policy", group_of(site_policy_keys(config))},
      {"partitions", list_into(config.partitions, [&](const Setting& s) { return read_partition(s, config); })},
      {"slurm", group_of({{"bin_dir", [&](const Setting& s) { config.slurm_bin_dir = as_required_path(s); }},
                          {"mpi", [&](const Setting& s) { config.mpi_plugin = as_text(s); }}})},
      {"network", group_of({{"interface", [&](const Setting& s) { config.interface = trim(as_text(s)); }},
                            {"rails", [&](const Setting& s) { config.rails = split(join(as_texts(s), ","), ", "); }},
                            {"floors", list_into(thresholds.network_floors, read_network_floor)},
                            {"tolerance_percent", number_into(thresholds.network_tolerance_percent, 1, 100)}})},
      {"limits", group_of({{"prolog_budget", duration_into(limits.prolog_budget)},
                           {"hang_timeout", duration_into(limits.hang_timeout)},
                           {"passive_hang_timeout", duration_into(limits.passive_hang_timeout)},
                           {"pair_hang_timeout", duration_into(limits.pair_hang_timeout)},
                           {"boot_grace", duration_into(limits.boot_grace)},
                           {"boot_wait", duration_into(limits.boot_wait)},
                           {"collective_hang_timeout", duration_into(limits.collective_hang_timeout)}})},
      {"gemm", group_of({{"floors", list_into(thresholds.gemm_floors, read_floor)},
                         {"gpu_tolerance_percent", number_into(thresholds.gpu_tolerance_percent, 1, 100)},
                         {"cpu_tolerance_percent", number_into(thresholds.cpu_tolerance_percent, 1, 100)}})},
      {"drills", list_into(config.drills, read_drill)},
      {"sysroot", [&](const Setting& s) { config.sysroot = as_required_path(s); }},
      {"node_groups", list_into(config.node_groups, [&](const Setting& s) { return read_node_group(s, config.site); })},
  };
  std::ranges::move(site_keys(config.site), std::back_inserter(keys));
  return keys;
}

std::vector<fs::path> with_drop_ins(const fs::path& file) {
  std::vector<fs::path> files;
  const fs::path folder = file.string() + ".d";
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".conf" && !entry.path().filename().string().starts_with('.')) {
      files.push_back(entry.path());
    }
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory) {
    throw InputError(folder.string() + ": cannot be read: " + error.message() + ".");
  }
  std::ranges::sort(files);
  files.insert(files.begin(), file);
  return files;
}

void in_file(const fs::path& file, const std::function<void()>& read) {
  try {
    read();
  } catch (const InputError& error) {
    throw InputError(file.string() + ":" + error.what());
  }
}

}  // namespace

fs::path slurm_conf_path() {
  if (const char* named = std::getenv("SLURM_CONF"); named && *named) return named;
  return SANITY_SLURM_CONF_DIR "/slurm.conf";
}

Config load_config(const fs::path& file) {
  Config config{.file = fs::absolute(file)};
  config.policy.default_checks = expand_checks({"passive"});
  const auto files = with_drop_ins(file);
  std::vector<libconfig::Config> parsed(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) in_file(files[i], [&] { parse_config_file(files[i], parsed[i]); });

  // Partitions and node groups inherit from the site's final settings, so they are read in a pass of their own.
  for (const bool heirs : {false, true}) {
    Keys keys = top_keys(config);
    for (auto& [name, read] : keys) {
      if ((name == "partitions" || name == "node_groups") != heirs) read = [](const Setting&) {};
    }
    for (std::size_t i = 0; i < files.size(); ++i) in_file(files[i], [&] { read_group(parsed[i].getRoot(), keys); });
  }
  return config;
}

Config load_site_config() {
  // A configless slurmd keeps slurm.conf in its spool folder, where nobody can put a file beside it.
  for (const fs::path& folder : {slurm_conf_path().parent_path(), fs::path(SANITY_SLURM_CONF_DIR)}) {
    std::error_code error;
    const fs::path file = folder / "sanity-check.conf";
    if (fs::exists(file, error) || error) return load_config(file);
    if (folder.filename() != "conf-cache" && folder != "/run/slurm/conf") break;
  }
  Config config;
  config.policy = {.mode = Mode::observe, .default_checks = expand_checks({"passive"})};
  return config;
}

const Site& site_of(const Config& config, const std::string& node) {
  for (const NodeGroup& group : config.node_groups) {
    if (std::ranges::count(group.nodes, node) > 0) return group.site;
  }
  return config.site;
}

std::vector<Drill> drills_for(const Config& config, const std::string& node, Stage stage) {
  std::vector<Drill> drills;
  for (const PlannedDrill& planned : config.drills) {
    const bool here = planned.nodes.empty() || std::ranges::count(planned.nodes, node) > 0;
    if (here && planned.stage.value_or(stage) == stage) drills.push_back(planned.drill);
  }
  return drills;
}

}  // namespace sanity
