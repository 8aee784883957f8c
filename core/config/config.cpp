#include "core/config/config.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <limits>
#include <system_error>

#include "core/catalogue/catalogue.hpp"
#include "core/config/hostlist.hpp"
#include "core/config/keys.hpp"
#include "core/config/reader.hpp"
#include "core/config/scripts_config.hpp"
#include "core/config/storage_dir.hpp"

namespace sanity::inline core {
namespace {

Keys allowance_keys(Allowance& allowance) {
  const auto read_settings = [&](const Setting& s) {
    Request most;
    for (const std::string& setting : as_texts(s)) set_parameters(most, setting);
    allowance.settings = most.settings;
  };
  return {{"checks", [&](const Setting& s) { allowance.checks = as_checks(s); }},
          {"max_restarts", integer_into(allowance.max_restarts, max_restarts_limit)},
          {"spares", integer_into(allowance.spares, max_spares_limit)},
          {"timeout", duration_into(allowance.timeout)},
          {"set", read_settings}};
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
      {"observe_checks", [&](const Setting& s) { policy.observe_checks = as_checks(s); }},
      {"reuse_pass_for", [&](const Setting& s) { policy.reuse_pass_for = as_duration_or_never(s); }},
      {"hold_nodes_for", [&](const Setting& s) { policy.hold_nodes_for = as_duration_or_never(s); }},
      {"requeue_to_head", [&](const Setting& s) { policy.requeue_to_head = as_flag(s); }},
      {"requeue_after_fault", [&](const Setting& s) { policy.requeue_after_fault = as_flag(s); }},
      {"drain_if_not_ready", [&](const Setting& s) { policy.drain_if_not_ready = as_flag(s); }},
      {"watch", name_into(policy.watch)},
      {"stall", [&](const Setting& s) { policy.stall = checked_stall(as_duration(s)); }},
      {"allow", group_of(allowance_keys(policy.allowance))},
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

PlannedDrill read_drill(const Setting& entry) {
  PlannedDrill planned;
  Drill& drill = planned.drill;
  const auto read_nodes = [&](const Setting& s) {
    planned.nodes = expand_hostlist(as_text(s));
    if (planned.nodes.empty()) throw InputError("names no node. Leave the key out to drill every node.");
  };
  read_group(entry,
             {{"node", read_nodes},
              {"fault", [&](const Setting& s) { drill.kind = find_drill(as_text(s)); }},
              {"stage", [&](const Setting& s) { planned.stage = parse_name<Stage>("stage", as_text(s)); }},
              {"device", [&](const Setting& s) { drill.device = as_integer(s, 0, 255); }},
              {"slowdown", number_into(drill.slowdown, 1, 100)},
              {"seed", [&](const Setting& s) { drill.seed = as_integer(s, 0, std::numeric_limits<int>::max()); }}});
  if (drill.kind.empty()) throw InputError("a drill needs a 'fault'.");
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

Keys top_keys(Config& config, fs::path& storage_dir) {
  Limits& limits = config.limits;
  Keys network = network_threshold_keys(config.thresholds);
  network.emplace_back("interface", [&](const Setting& s) { config.interface = trim(as_text(s)); });
  network.emplace_back("rails", [&](const Setting& s) { config.rails = split(join(as_texts(s), ","), ", "); });
  Keys keys = {
      {"state_dir", [&](const Setting& s) { config.state_dir = as_required_path(s); }},
      {"shared_dir", path_into(config.shared_dir)},
      {"keep_reports", duration_into(config.keep_reports)},
      {"storage_dir", path_into(storage_dir)},
      {"burn", group_of({{"load_swings", [&](const Setting& s) { config.load_swings = as_flag(s); }}})},
      {"certify", group_of({{"rack_map", path_into(config.certify.rack_map)},
                            {"inlet_sensor", path_into(config.certify.inlet_sensor)}})},
      {"turn_lock", path_into(config.turn_lock)},
      {"gpus_per_device", [&](const Setting& s) { config.gpus_per_device = as_integer(s, 1, 8); }},
      {"environment", [&](const Setting& s) { config.environment = as_environment(s); }},
      {"policy", group_of(site_policy_keys(config))},
      {"partitions", list_into(config.partitions, [&](const Setting& s) { return read_partition(s, config); })},
      {"slurm", group_of({{"bin_dir", [&](const Setting& s) { config.slurm_bin_dir = as_required_path(s); }},
                          {"mpi", [&](const Setting& s) { config.mpi_plugin = as_text(s); }}})},
      {"network", group_of(std::move(network))},
      {"limits", group_of({{"prolog_budget", duration_into(limits.prolog_budget)},
                           {"hang_timeout", duration_into(limits.hang_timeout)},
                           {"passive_hang_timeout", duration_into(limits.passive_hang_timeout)},
                           {"pair_hang_timeout", duration_into(limits.pair_hang_timeout)},
                           {"controller_wait", duration_into(limits.controller_wait)},
                           {"boot_grace", duration_into(limits.boot_grace)},
                           {"boot_wait", duration_into(limits.boot_wait)},
                           {"collective_hang_timeout", duration_into(limits.collective_hang_timeout)}})},
      {"remedies", group_of(remedy_keys(config.remedies))},
      {"drills", list_into(config.drills, read_drill)},
      {"sysroot", [&](const Setting& s) { config.sysroot = as_required_path(s); }},
      {"node_groups", [&](const Setting& s) { read_node_groups(s, config); }},
  };
  std::ranges::move(site_keys(config.site, config.thresholds), std::back_inserter(keys));
  std::ranges::move(operations_keys(config), std::back_inserter(keys));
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
  config.policy.default_checks = config.sweep.checks = expand_checks({"passive"});
  const auto files = with_drop_ins(file);
  std::vector<libconfig::Config> parsed(files.size());
  for (std::size_t i = 0; i < files.size(); ++i) in_file(files[i], [&] { parse_config_file(files[i], parsed[i]); });

  fs::path storage_dir;
  // Partitions and node groups inherit from the site's final settings, so they are read in a pass of their own.
  for (const bool heirs : {false, true}) {
    Keys keys = top_keys(config, storage_dir);
    for (auto& [name, read] : keys) {
      if ((name == "partitions" || name == "node_groups") != heirs) read = [](const Setting&) {};
    }
    for (std::size_t i = 0; i < files.size(); ++i) in_file(files[i], [&] { read_group(parsed[i].getRoot(), keys); });
  }
  if (config.remedies.any() && config.shared_dir.empty()) {
    throw InputError(file.string() +
                     ": 'remedies' needs 'shared_dir', where the count of a node's remedies outlives a reboot.");
  }
  if (!storage_dir.empty()) config.environment.push_back(storage_dir_setting(storage_dir));
  check_scripts(config);
  return config;
}

void copy_config(const fs::path& file, const fs::path& copy) {
  const fs::path drop_ins = copy.string() + ".d";
  fs::create_directories(drop_ins);
  // The main file comes last, since a copy without it does not load.
  auto files = with_drop_ins(file);
  std::ranges::reverse(files);
  for (const fs::path& source : files) {
    const fs::path target = source == file ? copy : drop_ins / source.filename();
    libconfig::Config parsed;
    in_file(source, [&] { parse_config_file(source, parsed); });
    try {
      parsed.writeFile(target.c_str());
    } catch (const libconfig::FileIOException&) {
      throw std::system_error(errno, std::generic_category(), "cannot write " + target.string());
    }
  }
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
  config.policy.mode = Mode::observe;
  config.policy.default_checks = config.sweep.checks = expand_checks({"passive"});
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

}  // namespace sanity::inline core
