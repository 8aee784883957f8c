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

namespace sanity {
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
  const auto listed = ask_detached([&] { return join(read_dossier(config, node).suspected_checks); }, 3s);
  auto checks = split(listed.value_or(""), ",");
  std::ranges::shuffle(checks, std::random_device());
  if (const auto first = std::ranges::find_if(checks, is_cross_node); first != checks.end())
    checks.erase(std::remove_if(first + 1, checks.end(), is_cross_node), checks.end());
  return checks;
}

void sweep_idle_node(const Config& config, const std::string& node, const Watch& watch) {
  const auto start = Clock::now();
  auto checks = suspected_checks(config, node);
  checks.insert(checks.end(), config.sweep.checks.begin(), config.sweep.checks.end());
  checks = expand_checks(checks);

  Record record{.stage = Stage::sweep, .node = node, .time = std::time(nullptr)};
  if (std::ranges::any_of(checks, is_cross_node)) {
    const Retest result = retest(config, node, checks, Aim::test, watch);
    if (result.refusal.empty()) {
      // The retest has entered history already.
      record.findings = result.record.findings;
      checks.clear();
    }
    std::erase_if(checks, is_cross_node);
  }
  if (!checks.empty()) {
    record.measurements =
        measure_with_retest({config, node, Stage::sweep, all_devices(config.sysroot), {}, watch}, checks);
    record.findings = judge(record.measurements, config.thresholds);
  }
  record.seconds = seconds_since(start);
  watch.tick();
  if (is_failure(overall(record.findings))) enforce_on_idle_node(config, record);
  keep(config, record);
}

}  // namespace

int run_sweep() {
  alarm(last_second);
  const auto start = Clock::now();
  const Config config = with_sound_state_dir(load_site_config());
  const std::string node = own_node_name();
  // Before asking Slurm, so that a job which arrives after the answer finds the turn taken.
  const SweepTurn turn(config);
  const auto give_way = [&] {
    if (turn.job_arrives()) throw JobArrives();
  };
  const Watch watch{start + checking_time, give_way};
  const NodeState state = Slurm(config).node_states(node)[node];
  if (!state.unused) return 0;
  try {
    if (!state.out_of_service) {
      sweep_idle_node(config, node, watch);
    } else if (config.sweep.resume && config.policy.mode == Mode::enforce && !fetch_brake_switch(config).on) {
      retest(config, node, {}, Aim::resume_unattended, watch);
    }
  } catch (const JobArrives&) {
    syslog(LOG_INFO, "the sweep gave way to a job");
  }
  return 0;
}

}  // namespace sanity
