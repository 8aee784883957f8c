#include "prolog/sweep.hpp"

#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <random>

#include "core/catalogue/catalogue.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/node/runner.hpp"
#include "engine/node/sweep_lock.hpp"
#include "engine/retest.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "store/node_summary.hpp"
#include "store/state_dir.hpp"

namespace sanity::prolog {
namespace {

using namespace std::chrono_literals;

// Slurm kills the program after 60 s.
constexpr auto checking_time = 45s;
constexpr unsigned last_second = 57;

struct JobArrives {};

bool is_cross_node(const std::string& check) {
  return is_joint(check);
}

// All of a node's suspected checks together might never fit into one sweep, so each sweep takes one of the long ones.
std::vector<std::string> suspected_checks(const Config& config, const std::string& node) {
  if (config.shared_dir.empty()) return {};
  const auto listed = ask_detached([&] { return join(store::read_node_summary(config, node).suspected_checks); }, 3s);
  auto checks = split(listed.value_or(""), ",");
  std::ranges::shuffle(checks, std::random_device());
  if (const auto first = std::ranges::find_if(checks, is_cross_node); first != checks.end())
    checks.erase(std::remove_if(first + 1, checks.end(), is_cross_node), checks.end());
  return checks;
}

void sweep_idle_node(const Config& config, const std::string& node, const WaitLimit& limit) {
  const auto start = Clock::now();
  auto checks = suspected_checks(config, node);
  checks.insert(checks.end(), config.sweep.checks.begin(), config.sweep.checks.end());
  checks = expand_checks(checks);

  Record record{.stage = Stage::sweep, .node = node, .time = std::time(nullptr)};
  if (std::ranges::any_of(checks, is_cross_node)) {
    const engine::Retest result = engine::retest(config, node, checks, engine::RetestGoal::test, limit);
    if (result.refusal.empty()) {
      // The retest has entered history already.
      record.findings = result.record.findings;
      checks.clear();
    }
    std::erase_if(checks, is_cross_node);
  }
  if (!checks.empty()) {
    record.measurements = engine::measure_with_retest(
        {config, node, Stage::sweep, probes::all_devices(config.sysroot), {}, limit}, checks);
    record.findings = judge(record.measurements, config.thresholds);
  }
  record.seconds = seconds_since(start);
  limit.tick();
  if (is_failure(overall(record.findings))) engine::enforce_on_idle_node(config, record);
  engine::keep(config, record);
}

}  // namespace

int run_sweep() {
  alarm(last_second);
  const auto start = Clock::now();
  const Config config = store::with_sound_state_dir(load_site_config());
  const std::string node = probes::own_node_name();
  // Before asking Slurm, so that a job which arrives after the answer finds the turn taken.
  const engine::SweepLock turn(config);
  const auto give_way = [&] {
    if (turn.job_arrives()) throw JobArrives();
  };
  const WaitLimit limit{start + checking_time, give_way};
  const NodeState state = slurm::Client(config).node_states(node)[node];
  if (!state.unused) return 0;
  try {
    if (!state.out_of_service) {
      sweep_idle_node(config, node, limit);
    } else if (config.sweep.resume && config.policy.mode == Mode::enforce && !engine::fetch_brake_switch(config).on) {
      engine::retest(config, node, {}, engine::RetestGoal::resume_unattended, limit);
    }
  } catch (const JobArrives&) {
    syslog(LOG_INFO, "the sweep gave way to a job");
  }
  return 0;
}

}  // namespace sanity::prolog
