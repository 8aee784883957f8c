#include "engine/node/scripts.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "base/log.hpp"
#include "base/subprocess.hpp"
#include "core/judge/assess.hpp"
#include "core/policy/scripts.hpp"
#include "engine/node/sweep_lock.hpp"
#include "slurm/client.hpp"
#include "store/node_memory.hpp"

namespace sanity::engine {
namespace {

constexpr const char* scripts_memory = "scripts";

ScriptPasts recall_scripts(const Config& config) {
  ScriptPasts pasts;
  for (Reading& kept : store::NodeMemory(config).recall(scripts_memory))
    pasts[kept.subject] = {kept.numbers["swept_at"], kept.numbers["failing"] != 0, kept.numbers["to_prove"] != 0};
  return pasts;
}

void remember_scripts(const Config& config, const ScriptPasts& pasts) {
  Readings kept;
  for (const auto& [name, past] : pasts)
    kept.push_back({name, {{"swept_at", past.swept_at}, {"failing", past.failing}, {"to_prove", past.to_prove}}});
  store::NodeMemory(config).remember(scripts_memory, kept);
}

// Slurm is asked only where its answer matters. A sweep of the daemon's has not asked, and must not put a long load on
// a node that an administrator is working on.
ScriptOccasion occasion_of(const Runner& runner, const Site& site, const ScriptPasts& pasts) {
  ScriptOccasion occasion{runner.stage, std::time(nullptr), runner.only_required_scripts};
  const auto is_bound = [](const SiteScript& script) { return !script.stages.empty(); };
  const auto is_for_idle_nodes = [](const SiteScript& script) { return !runs_in(script, ScriptStage::prolog); };
  const bool matters =
      (runner.stage == Stage::retest && std::ranges::any_of(site.scripts, is_bound)) ||
      (runner.stage == Stage::sweep && std::ranges::any_of(scripts_due(site, occasion, pasts), is_for_idle_nodes));
  if (!matters) return occasion;
  // With no answer, a resume proves more than it needs to, and a sweep waits for the next.
  occasion.out_of_service = true;
  or_log([&] {
    const NodeState state = slurm::Client(runner.config).node_states(runner.node)[runner.node];
    occasion.out_of_service = state.out_of_service;
    occasion.drain = state.our_drain();
  });
  return occasion;
}

// Tables are padded, and a drain's reason is short.
std::string line_to_quote(const SiteScript& script, const Subprocess& subprocess) {
  if (script.quote.empty()) return subprocess.last_line();
  for (const std::string& line : split(subprocess.output(), "\r\n")) {
    if (line.find(script.quote) != std::string::npos) return join(split(line, " \t|"), " ");
  }
  return subprocess.last_line();
}

Reading script_reading(const SiteScript& script, const Subprocess& subprocess) {
  Reading reading{script.name,
                  {{"seconds", script.timeout_seconds}, {"drains", script.drains}, {"required", script.required}},
                  {{"kind", "script"}, {"text", printable(line_to_quote(script, subprocess), 120)}}};
  if (subprocess.start_error() != 0) {
    reading.facts["state"] = "not-started";
    reading.facts["text"] = std::strerror(subprocess.start_error());
  } else if (const auto status = subprocess.status()) {
    const int number = WIFEXITED(*status) ? WEXITSTATUS(*status) : WTERMSIG(*status);
    reading.facts["state"] = WIFEXITED(*status) ? "exited" : "signalled";
    reading.numbers["status"] = number;
    if (!script.fail_statuses.empty()) reading.numbers["listed"] = std::ranges::count(script.fail_statuses, number);
  } else {
    reading.facts["state"] = "timed-out";
  }
  return reading;
}

struct RetestArrives {};

// Whatever `tick` throws is passed on once the scripts have stopped.
Readings run_side_by_side(const Runner& runner, std::vector<SiteScript> scripts, const std::function<void()>& tick) {
  Environment environment = worker_for(runner, "host", false).environment;
  environment["SANITY_NODE"] = runner.node;
  environment["SANITY_STAGE"] = name_of(runner.stage);
  const auto left = std::chrono::floor<std::chrono::seconds>(runner.limit.deadline - runner.limit.now());
  std::list<Subprocess> subprocesses;
  for (SiteScript& script : scripts) {
    script.timeout_seconds = static_cast<int>(std::clamp<std::int64_t>(left.count(), 1, script.timeout_seconds));
    subprocesses
        .emplace_back(Launch{script.command, environment, {}, Lifetime::own_group},
                      std::chrono::seconds(script.timeout_seconds), false, 1 << 16)
        .allow_to_stop(time_to_stop_script);
  }
  try {
    Subprocess::finish(subprocesses, tick);
  } catch (...) {
    std::ranges::for_each(subprocesses, &Subprocess::cut_short);
    Subprocess::finish(subprocesses, [] {});
    throw;
  }
  Readings readings;
  auto subprocess = subprocesses.begin();
  for (const SiteScript& script : scripts) readings.push_back(script_reading(script, *subprocess++));
  return readings;
}

Readings run_or_give_way(const Runner& runner, const std::vector<SiteScript>& scripts) {
  try {
    std::optional<SweepLock> turn;
    if (runner.stage == Stage::sweep) or_log([&] { turn.emplace(runner.config, SweepPart::scripts); });
    return run_side_by_side(runner, scripts, [&] {
      runner.limit.tick();
      if (turn && turn->job_arrives()) throw RetestArrives();
    });
  } catch (const RetestArrives&) {
    return {};
  } catch (const std::system_error& error) {
    Readings readings;
    for (const SiteScript& script : scripts) {
      readings.push_back({script.name,
                          {{"drains", script.drains}, {"required", script.required}},
                          {{"kind", "script"}, {"state", "not-started"}, {"text", printable(error.what(), 120)}}});
    }
    return readings;
  }
}

}  // namespace

Readings run_scripts(const Runner& runner) {
  const Site& site = site_of(runner.config, runner.node);
  if (site.scripts.empty() || follows_job_start(runner.stage)) return {};
  const bool remembers = runner.stage == Stage::prolog || runner.stage == Stage::sweep || runner.stage == Stage::retest;
  ScriptPasts pasts = remembers ? recall_scripts(runner.config) : ScriptPasts();
  const ScriptOccasion occasion = occasion_of(runner, site, pasts);
  const auto due = scripts_due(site, occasion, pasts);
  if (due.empty()) return {};
  Readings readings = run_or_give_way(runner, due);
  if (!remembers) return readings;

  // Other prologs may have written meanwhile.
  pasts = recall_scripts(runner.config);
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const auto symptoms = assess_host({.readings = {readings[i]}}, {}).symptoms;
    ScriptPast& past = pasts[due[i].name];
    past = after_run(past, due[i], occasion, symptoms.empty() ? Verdict::pass : symptoms.front().verdict);
  }
  remember_scripts(runner.config, pasts);
  return readings;
}

std::chrono::seconds time_for_required_scripts(const Runner& runner) {
  int longest = 0;
  for (const SiteScript& script : scripts_due(site_of(runner.config, runner.node), {runner.stage, 0, true}, {}))
    longest = std::max(longest, script.timeout_seconds);
  return std::chrono::seconds(longest);
}

}  // namespace sanity::engine
