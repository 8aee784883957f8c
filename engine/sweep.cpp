#include "engine/sweep.hpp"

#include <syslog.h>

#include <algorithm>
#include <ctime>
#include <random>

#include "base/process.hpp"
#include "core/catalogue/catalogue.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/node/sweep_lock.hpp"
#include "store/node_summary.hpp"

namespace sanity::engine {
namespace {

struct JobArrives {};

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

void sweep_idle_node(slurm::Scheduler& slurm, const Config& config, const std::string& node, const WaitLimit& limit,
                     const MeasureHere& measure_here) {
  const auto start = Clock::now();
  auto checks = suspected_checks(config, node);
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
    record.measurements = measure_here(checks, limit);
    record.findings = judge(record.measurements, config.thresholds);
  }
  record.seconds = seconds_since(start);
  limit.tick();
  if (is_failure(overall(record.findings))) enforce_on_idle_node(slurm, config, record);
  keep(config, record);
}

}  // namespace

void sweep(slurm::Scheduler& slurm, const Config& config, const std::string& node, Clock::time_point deadline,
           const MeasureHere& measure_here) {
  // Before asking Slurm, so that a job which arrives after the answer finds the turn taken.
  const SweepLock turn(config);
  const auto give_way = [&] {
    if (turn.job_arrives()) throw JobArrives();
  };
  const WaitLimit limit{deadline, give_way};
  const NodeState state = slurm.node_states(node)[node];
  if (!state.unused) return;
  try {
    if (!state.out_of_service) {
      sweep_idle_node(slurm, config, node, limit, measure_here);
    } else if (config.sweep.resume && config.policy.mode == Mode::enforce && !fetch_brake_switch(config).on) {
      retest(slurm, config, node, {}, RetestGoal::resume_unattended, limit);
    }
  } catch (const JobArrives&) {
    syslog(LOG_INFO, "the sweep gave way to a job");
  }
}

}  // namespace sanity::engine
