#include "engine/node/passive.hpp"

#include <syslog.h>

#include <algorithm>
#include <ctime>
#include <fstream>
#include <map>
#include <memory>
#include <thread>
#include <utility>

#include "core/catalogue/catalogue.hpp"
#include "core/judge/assess.hpp"
#include "engine/node/reuse.hpp"
#include "slurm/client.hpp"
#include "slurm/gres.hpp"
#include "store/node_memory.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;

std::string boot_id(const Config& config) {
  std::string id = "unknown";
  std::ifstream(config.sysroot / "proc/sys/kernel/random/boot_id") >> id;
  return id;
}

bool is_back_in_service(const Bench& bench) {
  try {
    const NodeStates states = Slurm(bench.config).node_states(bench.node);
    return states.contains(bench.node) && !states.at(bench.node).out_of_service;
  } catch (const SlurmError&) {
    return false;
  }
}

// Until when a fault that may settle is waited for.
Clock::time_point end_of_boot_wait(const Bench& bench) {
  const Limits& limits = bench.config.limits;
  double uptime = 0;
  const bool booting = bench.stage == Stage::prolog && std::ifstream(bench.config.sysroot / "proc/uptime") >> uptime &&
                       uptime < static_cast<double>(limits.boot_grace.count());
  return std::min(Clock::now() + (booting ? limits.boot_wait : 0s), bench.watch.deadline - limits.passive_hang_timeout);
}

bool may_settle(const Measurement& measurement) {
  return std::ranges::any_of(measurement.symptoms,
                             [](const Symptom& s) { return s.settles && s.verdict > Verdict::warn; });
}

// Waits for the driver, Fabric Manager or a port, if they are only late.
Measurement look_patiently(const Bench& bench, const std::string& check, Circumstances& circumstances,
                           Clock::time_point patience, Readings& remember, Worker* waiting) {
  const WorkOrder order{.checks = {check},
                        .hang_seconds = static_cast<int>(bench.config.limits.passive_hang_timeout.count()),
                        .site = circumstances.site,
                        .epilog = circumstances.epilog,
                        .remembered = circumstances.remembered,
                        .at_prolog = circumstances.at_prolog};
  for (;; std::this_thread::sleep_for(1s)) {
    Measurement measurement = run_worker(bench, order, -1, std::exchange(waiting, nullptr)).at(0);
    circumstances.now = std::time(nullptr);
    remember = assess(measurement, circumstances);
    if (!may_settle(measurement) || Clock::now() >= patience) return measurement;
  }
}

// A passive worker takes longer to load than to look, so they all load at once. They still look in order, since the
// kernel log should have what `gpu` made the driver say.
std::map<std::string, std::unique_ptr<Worker>> start_workers(const Bench& bench,
                                                             const std::vector<std::string>& checks) {
  std::map<std::string, std::unique_ptr<Worker>> workers;
  try {
    for (const std::string& check : checks) workers[check] = std::make_unique<Worker>(worker_for(bench, check, false));
  } catch (const std::system_error& error) {
    // Each check tries again, and reports it.
    syslog(LOG_WARNING, "%s", error.what());
  }
  return workers;
}

// Only state_dir knows which events of these checks an administrator has dealt with.
bool lacks_its_memory(const Config& config, const std::string& check) {
  return config.state_dir_hangs && (check == "kernel-log" || check == "host");
}

bool looks_as_root(Stage stage) {
  return stage != Stage::run && stage != Stage::gate;
}

void update_memory(const NodeMemory& memory, const std::string& check, const Readings& before, const Readings& now,
                   bool dealt_with) {
  try {
    if (now != before) memory.remember(check, now);
    if (dealt_with) memory.set_drained(check, "");
  } catch (const std::system_error& error) {
    syslog(LOG_ERR, "%s", error.what());
  }
}

bool shows_driver_event(const Measurement& measurement) {
  const bool of_driver = measurement.check == "kernel-log" || measurement.check == "gpu";
  return of_driver && overall(judge({measurement}, {})) > Verdict::pass;
}

}  // namespace

Measurements look(const Bench& bench, const std::vector<std::string>& passive_checks) {
  if (passive_checks.empty()) return {};
  auto workers = start_workers(bench, passive_checks);
  const NodeMemory memory(bench.config.state_dir);
  const auto drained = [&](const std::string& check) { return !memory.drained_in_boot(check).empty(); };
  const bool back = std::ranges::any_of(passive_checks, drained) && is_back_in_service(bench);
  const auto patience = end_of_boot_wait(bench);
  Circumstances circumstances{.site = site_of(bench.config, bench.node),
                              .gres_gpus = count_gres_gpus(bench.node, gres_conf_path()),
                              .in_job = bench.stage != Stage::run,
                              .epilog = bench.stage == Stage::epilog};

  for (const std::string& check : passive_checks) {
    if (lacks_its_memory(bench.config, check)) {
      circumstances.beside.push_back(unmeasured({check}, bench.node, "not run: state_dir does not answer").front());
      continue;
    }
    const auto earlier = std::ranges::find(bench.at_prolog, check, &Measurement::check);
    circumstances.at_prolog = earlier == bench.at_prolog.end() ? Readings() : earlier->readings;
    circumstances.remembered = memory.recall(check);
    // Events of a later boot are new, and nobody has seen them. A port that was taken out stays out.
    const bool seen = check == "fabric" || memory.drained_in_boot(check) == boot_id(bench.config);
    circumstances.resumed = bench.acknowledged || (back && drained(check) && seen);
    Readings remember;
    Measurement measurement = look_patiently(bench, check, circumstances, patience, remember, workers[check].get());
    if (circumstances.resumed && measurement.symptoms.empty()) measurement.drill.clear();
    bench.on_measured({measurement});
    if (looks_as_root(bench.stage) && measurement.outcome == Outcome::verified)
      update_memory(memory, check, circumstances.remembered, remember, back || bench.acknowledged);
    // The gate may not write there, and would hang in a frozen state_dir before it was refused.
    const bool may_write = bench.stage != Stage::gate;
    if (may_write && (shows_driver_event(measurement) || circumstances.resumed)) forget_passes(bench.config);
    circumstances.beside.push_back(std::move(measurement));
  }
  return std::move(circumstances.beside);
}

void note_drained(const Config& config, const Findings& findings) {
  try {
    for (const Finding& finding : findings) {
      if (is_failure(finding.verdict) && !finding.check.empty() &&
          find_check(finding.check).kind == CheckKind::passive) {
        NodeMemory(config.state_dir).set_drained(finding.check, boot_id(config));
      }
    }
  } catch (const std::system_error& error) {
    syslog(LOG_ERR, "%s", error.what());
  }
}

}  // namespace sanity
