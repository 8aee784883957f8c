#include "core/config/scripts_config.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/policy/scripts.hpp"

namespace sanity::inline core {
namespace {

std::vector<ScriptStage> as_script_stages(const Setting& setting) {
  std::vector<ScriptStage> stages;
  for (const std::string& word : split(join(as_texts(setting), ","), ", "))
    stages.push_back(parse_name<ScriptStage>("stage", word));
  if (stages.empty()) throw InputError("names no stage. Leave the key out to run the script in all of them.");
  return stages;
}

std::vector<int> as_statuses(const Setting& setting) {
  if (!setting.isAggregate()) return {as_integer(setting, 1, 255)};
  std::vector<int> statuses;
  for (const Setting& one : setting) statuses.push_back(as_integer(one, 1, 255));
  if (statuses.empty()) throw InputError("names no status. Leave the key out to take any but 0 for a failure.");
  return statuses;
}

SiteScript read_script(const Setting& entry) {
  SiteScript script;
  constexpr auto actions = std::to_array<std::string_view>({"drain", "warn"});
  const auto seconds_into = [](int& value) {
    return [&value](const Setting& s) { value = static_cast<int>(as_duration(s).count()); };
  };
  read_group(entry, {{"name", [&](const Setting& s) { script.name = as_text(s); }},
                     {"command", [&](const Setting& s) { script.command = as_command(s); }},
                     {"timeout", seconds_into(script.timeout_seconds)},
                     {"on_fail", [&](const Setting& s) { script.drains = choose("action", as_text(s), actions) == 0; }},
                     {"required", [&](const Setting& s) { script.required = as_flag(s); }},
                     {"stages", [&](const Setting& s) { script.stages = as_script_stages(s); }},
                     {"interval", seconds_into(script.interval_seconds)},
                     {"fail_statuses", [&](const Setting& s) { script.fail_statuses = as_statuses(s); }},
                     {"quote", [&](const Setting& s) { script.quote = as_text(s); }}});
  if (script.command.empty()) {
    throw InputError("a script needs a 'command': a program's absolute path, or a list of that and its arguments.");
  }
  if (script.name.empty()) script.name = fs::path(script.command.front()).filename();
  if (script.required && !runs_in(script, ScriptStage::prolog))
    throw InputError("'required' is for a script that jobs wait for, and its 'stages' lack \"prolog\".");
  if (script.interval_seconds > 0 && std::ranges::count(script.stages, ScriptStage::sweep) == 0)
    throw InputError(R"('interval' is for a script whose 'stages' name "sweep".)");
  return script;
}

// An entry with neither key was accepted by release 0.1.0 whatever its timeout, and is cut short by the stage.
void check_script(const SiteScript& script, const Config& config) {
  if (!script.required && script.stages.empty()) return;
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("{}: host.scripts: '{}' {}", config.file.string(), printable(script.name, 60), why));
  };
  const auto needed =
      std::chrono::seconds(script.timeout_seconds) + time_to_stop_script + config.limits.passive_hang_timeout;
  if (runs_in(script, ScriptStage::prolog) && needed > config.limits.prolog_budget) {
    refuse(
        fmt::format("may take {} s in a prolog, which needs a limits.prolog_budget of {} s or more, and has {} s. "
                    R"(Shorten its timeout, raise the budget, or give it stages = ["sweep", "resume"].)",
                    script.timeout_seconds, needed.count(), config.limits.prolog_budget.count()));
  }
  if (std::ranges::count(script.stages, ScriptStage::sweep) > 0 && std::ranges::count(config.sweep.checks, "host") == 0)
    refuse(R"(would never run in the sweep, since sweep.checks lacks "host".)");
}

}  // namespace

void read_scripts(const Setting& list, std::vector<SiteScript>& scripts) {
  scripts.clear();
  read_list(list, [&](const Setting& entry) {
    const SiteScript script = read_script(entry);
    // A node remembers by name which script drained it, and when each last ran.
    const auto clashes = [&](const SiteScript& other) {
      return other.name == script.name && !(other.stages.empty() && script.stages.empty());
    };
    if (std::ranges::any_of(scripts, clashes))
      throw InputError("two scripts are called '" + printable(script.name, 60) + "'. Give each a 'name' of its own.");
    scripts.push_back(script);
  });
}

void check_scripts(const Config& config) {
  for (const SiteScript& script : config.site.scripts) check_script(script, config);
  for (const NodeGroup& group : config.node_groups) {
    for (const SiteScript& script : group.site.scripts) check_script(script, config);
  }
}

}  // namespace sanity::inline core
