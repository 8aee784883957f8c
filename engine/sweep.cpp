#include "engine/sweep.hpp"

#include <syslog.h>

#include <algorithm>
#include <ctime>
#include <memory>
#include <random>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/process.hpp"
#include "base/system_files.hpp"
#include "core/catalogue/catalogue.hpp"
#include "engine/back_in_service.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/node/sweep_lock.hpp"
#include "engine/remedies.hpp"
#include "engine/seeds.hpp"
#include "engine/silent_nodes.hpp"
#include "slurm/local_steps.hpp"
#include "store/node_summary.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {
namespace {

struct JobArrives {};

WaitLimit until_a_job_arrives(const SweepLock& turn, Clock::time_point deadline) {
  const auto give_way = [&turn] {
    if (turn.job_arrives()) throw JobArrives();
  };
  return {deadline, give_way};
}

// All of a node's suspected checks together might never fit into one sweep, so each sweep takes one of the long ones.
std::vector<std::string> suspected_checks(const Config& config, const std::string& node) {
  if (config.shared_dir.empty()) return {};
  const auto listed = ask_detached([&] { return join(store::read_node_summary(config, node).suspected_checks); }, 3s);
  auto checks = split(listed.value_or(""), ",");
  std::ranges::shuffle(checks, std::random_device());
  if (const auto first = std::ranges::find_if(checks, is_joint); first != checks.end())
    checks.erase(std::remove_if(first + 1, checks.end(), is_joint), checks.end());
  return checks;
}

// It holds the time at which Slurm last said that the node was in service.
fs::path in_service_stamp(const Config& config) {
  return config.run_dir / "in-service";
}

bool may_be_drained(const Config& config, const std::string& node) {
  if (config.shared_dir.empty()) return config.sweep.resume;
  const auto read = [&] { return std::to_string(store::read_node_summary(config, node).drained_at); };
  const std::int64_t drained_at = std::stoll(ask_detached(read, 3s).value_or("0"));
  // An incident has the time at which its stage began.
  const std::int64_t longest_stage = std::chrono::seconds(config.policy.timeout).count();
  return drained_at > 0 && drained_at + longest_stage >= number_in(in_service_stamp(config)).value_or(0);
}

bool has_work(const Config& config, const std::string& node) {
  return !store::RunningJobs(config).all().empty() || !slurm::jobs_with_steps(config.sysroot, node).empty();
}

void sweep_idle_node(slurm::Scheduler& slurm, const Config& config, const std::string& node, const WaitLimit& limit,
                     const MeasureHere& measure_here) {
  const auto start = Clock::now();
  auto checks = suspected_checks(config, node);
  const Settings seeds = checks.empty() ? Settings() : seeds_on_file(config, node);
  checks.insert(checks.end(), config.sweep.checks.begin(), config.sweep.checks.end());
  checks = expand_checks(checks);

  Record record{.stage = Stage::sweep, .node = node, .time = std::time(nullptr)};
  if (std::ranges::any_of(checks, is_joint)) {
    const Retest result = retest(slurm, config, node, checks, RetestGoal::test, limit);
    if (result.refusal.empty()) {
      // The retest has entered history already.
      record.findings = result.record.findings;
      checks.clear();
    }
    std::erase_if(checks, is_joint);
  }
  if (!checks.empty()) {
    record.measurements = measure_here(checks, seeds, limit);
    record.findings = judge(record.measurements, config.thresholds);
  }
  record.seconds = seconds_since(start);
  limit.tick();
  if (is_failure(overall(record.findings))) enforce_on_own_node(slurm, config, record);
  keep(config, record);
}

void resume_if_allowed(slurm::Scheduler& slurm, const Config& config, const std::string& node, const NodeState& state,
                       const WaitLimit& limit) {
  const bool may_resume = config.sweep.resume || was_only_cut_off(config, state);
  if (may_resume && config.policy.mode == Mode::enforce && !fetch_brake_switch(config).on)
    retest(slurm, config, node, {}, RetestGoal::resume_unattended, limit);
}

// A reset can take longer than Slurm gives a sweep, and slurmd does not register after a boot until its sweep has
// ended. So this goes on by itself, and holds the sweep's lock.
void tend_in_background(slurm::Scheduler& slurm, const Config& config, const std::string& node, const NodeState& state,
                        Clock::time_point deadline, const MeasureHere& measure_here) {
  const auto tend = [&] {
    const SweepLock turn(config);
    const auto end = Clock::now() + longest_remedy(config, node) - 1min;
    try {
      bool tended = false;
      or_log([&] { tended = tend_drained_node(slurm, config, node, until_a_job_arrives(turn, end), measure_here); });
      if (!tended && state.unused) resume_if_allowed(slurm, config, node, state, until_a_job_arrives(turn, deadline));
    } catch (const JobArrives&) {
      syslog(LOG_INFO, "the remedy gave way to a job");
    }
  };
  detach(tend, 0ms, longest_remedy(config, node));
}

}  // namespace

void sweep(slurm::Scheduler& slurm, const Config& config, const std::string& node, Clock::time_point deadline,
           const MeasureHere& measure_here) {
  // Before asking Slurm, so that a job which arrives after the answer finds the turn taken.
  auto turn = std::make_unique<const SweepLock>(config);
  const store::RunningJobs running(config);
  const auto listed = running.all();
  const std::int64_t asked_at = std::time(nullptr);
  const NodeStates states = slurm.node_states(node);
  if (!states.contains(node)) return;
  const NodeState& state = states.at(node);
  if (!state.out_of_service) {
    or_log([&] { replace_file(in_service_stamp(config), std::to_string(asked_at), false); });
    note_in_service(config, node, asked_at);
  }
  if (state.unused) {
    // Their epilogs did not run.
    for (const store::RunningJob& job : listed) running.remove(job.id);
  }
  // The daemon holds the GPUs open for a moment after the last job has left its list.
  if (config.remedies.any() && state.our_drain() && (state.unused ? listed.empty() : state.down)) {
    turn.reset();
    tend_in_background(slurm, config, node, state, deadline, measure_here);
    return;
  }
  if (!state.unused) return;
  const WaitLimit limit = until_a_job_arrives(*turn, deadline);
  try {
    if (state.out_of_service) {
      resume_if_allowed(slurm, config, node, state, limit);
    } else {
      sweep_idle_node(slurm, config, node, limit, measure_here);
    }
  } catch (const JobArrives&) {
    syslog(LOG_INFO, "the sweep gave way to a job");
  }
}

void sweep_quietly(slurm::Scheduler& slurm, const Config& config, const std::string& node, Clock::time_point deadline,
                   const MeasureHere& measure_here) {
  if (!slurm::jobs_with_steps(config.sysroot, node).empty()) return;
  // Only Slurm knows whether a job without a step has ended.
  if (has_work(config, node) || may_be_drained(config, node) || !suspected_checks(config, node).empty()) {
    sweep(slurm, config, node, deadline, measure_here);
    return;
  }
  const SweepLock turn(config);
  if (has_work(config, node)) return;
  const auto measure_if_idle = [&](const std::vector<std::string>& checks, const Settings& seeds,
                                   const WaitLimit& limit) {
    Measurements found = measure_here(checks, seeds, limit);
    if (!is_failure(overall(judge(found, config.thresholds)))) return found;
    // An administrator may be at work on a node that is out of service.
    const NodeState state = slurm.node_states(node)[node];
    if (state.out_of_service || !state.unused) throw JobArrives();
    return found;
  };
  try {
    sweep_idle_node(slurm, config, node, until_a_job_arrives(turn, deadline), measure_if_idle);
  } catch (const JobArrives&) {
    syslog(LOG_INFO, "the sweep gave way");
  }
}

}  // namespace sanity::engine
