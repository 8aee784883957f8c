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
  return {
      {"state_dir", [&](const Setting& s) { config.state_dir = as_required_path(s); }},
      {"shared_dir", path_into(config.shared_dir)},
      {"keep_reports", duration_into(config.keep_reports)},
      {"turn_lock", path_into(config.turn_lock)},
      {"environment", [&](const Setting& s) { config.environment = as_environment(s); }},
      {"policy", group_of(site_policy_keys(config))},
      {"partitions", list_into(config.partitions, [&](const Setting& s) { return read_partition(s, config); })},
      {"slurm", group_of({{"bin_dir", [&](const Setting& s) { config.slurm_bin_dir = as_required_path(s); }},
                          {"mpi", [&](const Setting& s) { config.mpi_plugin = as_text(s); }}})},
      {"network", group_of({{"interface", [&](const Setting& s) { config.interface = as_text(s); }}})},
      {"limits", group_of({{"prolog_budget", duration_into(limits.prolog_budget)},
                           {"hang_timeout", duration_into(limits.hang_timeout)},
                           {"collective_hang_timeout", duration_into(limits.collective_hang_timeout)}})},
      {"gemm", group_of({{"floors", list_into(thresholds.gemm_floors, read_floor)},
                         {"gpu_tolerance_percent", number_into(thresholds.gpu_tolerance_percent, 1, 100)},
                         {"cpu_tolerance_percent", number_into(thresholds.cpu_tolerance_percent, 1, 100)}})},
      {"drills", list_into(config.drills, read_drill)},
  };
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

  // Partitions inherit from the final policy, wherever that is written, so they are read in a pass of their own.
  for (const bool partitions : {false, true}) {
    Keys keys = top_keys(config);
    for (auto& [name, read] : keys) {
      if ((name == "partitions") != partitions) read = [](const Setting&) {};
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

std::vector<Drill> drills_for(const Config& config, const std::string& node, Stage stage) {
  std::vector<Drill> drills;
  for (const PlannedDrill& planned : config.drills) {
    const bool here = planned.nodes.empty() || std::ranges::count(planned.nodes, node) > 0;
    if (here && planned.stage.value_or(stage) == stage) drills.push_back(planned.drill);
  }
  return drills;
}

}  // namespace sanity
