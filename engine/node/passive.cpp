#include "engine/node/passive.hpp"

#include <algorithm>
#include <ctime>
#include <fstream>
#include <map>
#include <memory>
#include <thread>
#include <utility>

#include "base/log.hpp"
#include "base/system_files.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/judge/assess.hpp"
#include "core/judge/kernel_log/sighting.hpp"
#include "core/policy/decision.hpp"
#include "engine/back_in_service.hpp"
#include "engine/node/gpu_context.hpp"
#include "engine/node/reuse.hpp"
#include "engine/node/scripts.hpp"
#include "store/node_memory.hpp"

namespace sanity::engine {
namespace {

std::string boot_of(const Config& config) {
  const std::string id = boot_id(config.sysroot);
  return id.empty() ? "unknown" : id;
}

Clock::time_point time_of_last_look(const Runner& runner) {
  return runner.limit.deadline - runner.config.limits.passive_hang_timeout - time_for_required_scripts(runner);
}

// Until when a fault that may settle is waited for.
Clock::time_point end_of_boot_wait(const Runner& runner) {
  const Limits& limits = runner.config.limits;
  double uptime = 0;
  const bool booting = runner.stage == Stage::prolog &&
                       std::ifstream(runner.config.sysroot / "proc/uptime") >> uptime &&
                       uptime < static_cast<double>(limits.boot_grace.count());
  return std::min(runner.limit.now() + (booting ? limits.boot_wait : 0s), time_of_last_look(runner));
}

bool may_settle(const Measurement& measurement) {
  return std::ranges::any_of(measurement.symptoms,
                             [](const Symptom& s) { return s.settles && s.verdict > Verdict::warn; });
}

// Waits for the driver, Fabric Manager or a port, if they are only late, and for processes that may be exiting.
Measurement look_patiently(const Runner& runner, const std::string& check, RuleContext& context,
                           Clock::time_point patience, Readings& remember, Worker* waiting) {
  const WorkOrder order{.checks = {check},
                        .hang_seconds = static_cast<int>(runner.config.limits.passive_hang_timeout.count()),
                        .site = context.site,
                        .epilog = context.epilog,
                        .remembered = context.remembered,
                        .at_prolog = context.at_prolog};
  std::optional<Clock::time_point> obstructed_since;
  for (;; std::this_thread::sleep_for(1s)) {
    Measurement measurement = run_worker(runner, order, -1, std::exchange(waiting, nullptr)).at(0);
    context.now = std::time(nullptr);
    remember = assess(measurement, context);
    if (time_for_leftovers(measurement) > 0s && !obstructed_since) {
      obstructed_since = runner.limit.now();
      context.gpus_shared = has_only_a_share(runner);
      remember = assess(measurement, context);
    }
    const auto now = runner.limit.now();
    const auto last_look = time_of_last_look(runner);
    const bool may_clear = now < std::min(obstructed_since.value_or(now) + time_for_leftovers(measurement), last_look);
    if (!may_clear && (!may_settle(measurement) || now >= patience)) return measurement;
  }
}

// They come after any wait for the mounts, and count even if nothing else of `host` could be looked at.
void add_scripts(const Runner& runner, const RuleContext& context, Measurement& host) {
  const Readings scripts = host.check == "host" ? run_scripts(runner) : Readings();
  if (scripts.empty()) return;
  host.readings.insert(host.readings.end(), scripts.begin(), scripts.end());
  if (host.outcome == Outcome::verified) {
    assess(host, context);
  } else {
    host.symptoms = assess_host({.readings = scripts}, {}).symptoms;
  }
}

// A passive worker takes longer to load than to look, so they all load at once. They still look in order, since the
// kernel log should have what `gpu` made the driver say.
std::map<std::string, std::unique_ptr<Worker>> start_workers(const Runner& runner,
                                                             const std::vector<std::string>& checks) {
  std::map<std::string, std::unique_ptr<Worker>> workers;
  // Each check tries again, and reports it.
  or_log([&] {
    for (const std::string& check : checks) workers[check] = std::make_unique<Worker>(worker_for(runner, check, false));
  });
  return workers;
}

// Whoever resumed the node cannot have known of an event that has only just come.
void acknowledge_only_what_was_read(const Runner& runner, const std::string& check, RuleContext& context) {
  if (!context.resumed || !runner.followed || check != "kernel-log") return;
  LogState read = log_state_in(context.remembered);
  read.acknowledged = read.next;
  read.sightings.clear();
  context.remembered = as_readings(read);
  context.resumed = false;
}

bool looks_as_root(Stage stage) {
  return stage != Stage::run && stage != Stage::gate;
}

bool shows_driver_event(const Measurement& measurement) {
  return find_check(measurement.check).reads_driver && overall(judge({measurement}, {})) > Verdict::pass;
}

// The daemon reads the log without waiting for a driver that may hang. The prolog has said which GPU is which.
Measurements borrowed_from_prolog(const Runner& runner, const std::vector<std::string>& checks) {
  const auto gpus = std::ranges::find(runner.at_prolog, "gpu", &Measurement::check);
  if (runner.stage != Stage::daemon || gpus == runner.at_prolog.end() || std::ranges::count(checks, "gpu") > 0)
    return {};
  return {*gpus};
}

}  // namespace

Measurements look(const Runner& runner, const std::vector<std::string>& passive_checks) {
  if (passive_checks.empty()) return {};
  auto workers = start_workers(runner, passive_checks);
  const store::NodeMemory memory(runner.config);
  const auto drained = [&](const std::string& check) { return !memory.drained_in_boot(check).empty(); };
  const bool back = std::ranges::any_of(passive_checks, drained) && is_back_in_service(runner.config, runner.node);
  const std::string& trouble = runner.config.state_dir_trouble;
  const auto patience = end_of_boot_wait(runner);
  RuleContext context{.site = site_of(runner.config, runner.node),
                      .in_job = runner.stage != Stage::run,
                      .epilog = follows_job_start(runner.stage)};
  describe_gpus(runner, context);

  context.beside = borrowed_from_prolog(runner, passive_checks);
  const auto borrowed = std::ssize(context.beside);
  for (const std::string& check : passive_checks) {
    if (!trouble.empty() && find_check(check).remembers_events) {
      context.beside.push_back(unmeasured({check}, runner.node, "not run: state_dir " + trouble).front());
      add_scripts(runner, context, context.beside.back());
      runner.on_measured({context.beside.back()});
      continue;
    }
    const auto earlier = std::ranges::find(runner.at_prolog, check, &Measurement::check);
    context.at_prolog = earlier == runner.at_prolog.end() ? Readings() : earlier->readings;
    context.remembered = memory.recall(check);
    // Events of a later boot are new, and nobody has seen them. A port that was taken out stays out.
    const bool seen = check == "fabric" || memory.drained_in_boot(check) == boot_of(runner.config);
    context.resumed = runner.acknowledged || (back && drained(check) && seen);
    acknowledge_only_what_was_read(runner, check, context);
    Readings remember;
    Measurement measurement = look_patiently(runner, check, context, patience, remember, workers[check].get());
    add_scripts(runner, context, measurement);
    if (context.resumed && measurement.symptoms.empty()) measurement.drill.clear();
    runner.on_measured({measurement});
    if (looks_as_root(runner.stage) && measurement.outcome == Outcome::verified) {
      memory.remember(check, remember);
      if (back || runner.acknowledged) memory.set_drained(check, "");
    }
    // The gate may not write there, and would hang in a frozen state_dir before it was refused.
    const bool may_write = runner.stage != Stage::gate;
    if (may_write && (shows_driver_event(measurement) || context.resumed)) forget_passes(runner.config);
    context.beside.push_back(std::move(measurement));
  }
  context.beside.erase(context.beside.begin(), context.beside.begin() + borrowed);
  return std::move(context.beside);
}

void note_drained(const Config& config, const Findings& findings) {
  for (const Finding& finding : findings) {
    // Whoever resumes the node after ending a process has not thereby dealt with its ECC errors or its links.
    if (is_not_ready(finding)) continue;
    if (is_failure(finding.verdict) && !finding.check.empty() && find_check(finding.check).kind == CheckKind::passive)
      store::NodeMemory(config).set_drained(finding.check, boot_of(config));
  }
}

}  // namespace sanity::engine
