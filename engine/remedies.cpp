#include "engine/remedies.hpp"

#include <syslog.h>

#include <algorithm>
#include <ctime>
#include <list>
#include <thread>

#include "base/file_lock.hpp"
#include "base/system_files.hpp"
#include "core/judge/kernel_log/sighting.hpp"
#include "core/policy/plan.hpp"
#include "engine/keep.hpp"
#include "engine/remedy_reset.hpp"
#include "store/drain_log.hpp"
#include "store/folders.hpp"
#include "store/incidents.hpp"
#include "store/node_memory.hpp"
#include "store/open_drain.hpp"
#include "store/remedy_log.hpp"

namespace sanity::engine {
namespace {

// The checks that say what the driver asks for.
constexpr auto driver_checks = std::to_array<const char*>({"gpu", "kernel-log"});
// slurmd runs its first health check before it registers.
constexpr std::chrono::minutes longest_registration{2};

// A reset leaves its cause in the kernel's log. Whatever was logged after the last look still counts.
void forget_held_events(const Config& config) {
  const store::NodeMemory memory(config);
  LogState log = log_state_in(memory.recall("kernel-log"));
  if (!log.known) return;
  log.acknowledged = log.next;
  log.sightings.clear();
  memory.remember("kernel-log", as_readings(log));
}

class DrainedNode {
 public:
  DrainedNode(slurm::Scheduler& slurm, const Config& config, const std::string& node, const WaitLimit& limit)
      : slurm_(slurm), config_(config), node_(node), limit_(limit) {}

  bool tend(const MeasureHere& measure_here) {
    if (!state_.our_drain() || !is_enforced()) return false;
    store::require_guarded(config_.shared_dir);
    // Without it, nothing would show a shared_dir that is not mounted, and in which no limit has been reached.
    const auto drained_at = store::open_drain_time(config_, node_);
    if (!drained_at) return withhold("its drain is not on file in shared_dir");
    RemedyAttempts earlier = log_.read();
    std::erase_if(earlier, [&](const RemedyAttempt& one) { return one.node != node_ || one.drained_at != drained_at; });
    if (!earlier.empty() && !earlier.back().over) {
      follow_up(earlier.back());
      return true;
    }
    if (!state_.unused || !may_be_remedied(state_.our_drain().value_or(DrainReason()))) return false;
    if (const std::string objection = objection_in_history(*drained_at); !objection.empty()) return withhold(objection);
    return begin(measure_here, *drained_at, earlier.empty() ? RemedyAttempt() : earlier.back());
  }

 private:
  NodeState fresh_state() const { return slurm_.node_states(node_)[node_]; }

  bool withhold(const std::string& why) const {
    if (!why.empty()) syslog(LOG_INFO, "no remedy for %s: %s", node_.c_str(), why.c_str());
    return false;
  }

  // A node is left alone if any of its partitions would leave it alone.
  bool is_enforced() {
    Names partitions = slurm_.partitions_of(node_);
    partitions.emplace_back();
    for (const std::string& partition : partitions) {
      const Plan plan = make_plan(config_, {}, partition, 0);
      if (plan.mode == Mode::observe) return false;
      observed_.insert(observed_.end(), plan.observed.begin(), plan.observed.end());
    }
    return !fetch_brake_switch(config_).on;
  }

  std::string objection_in_history(std::int64_t drained_at) const {
    std::vector<std::string> unreadable;
    const auto incidents = store::read_incidents(store::node_folder(config_.shared_dir, node_), unreadable);
    if (!unreadable.empty()) return "cannot read " + unreadable.front();
    const store::NodeIncident* drain = store::latest(incidents, store::IncidentKind::drained);
    if (drain == nullptr || drain->time != drained_at) return "its drain is not on file in shared_dir";
    if (store::is_drill(*drain)) return "a drill drained it";
    const store::NodeSummary summary = store::make_node_summary(incidents, config_.history, std::time(nullptr));
    if (summary.gave_wrong_result) return "it gave a wrong result";
    return summary.repeat_offender.empty() ? "" : "it is a repeat offender, " + summary.repeat_offender;
  }

  // The last word before the node is touched.
  std::string objection_in_slurm() const {
    const BrakeSwitch brake = fetch_brake_switch(config_);
    if (brake.on) return "the brake is on";
    const auto drains = store::DrainLog(config_.shared_dir).read();
    NodeStates states = slurm_.all_node_states();
    if (load_on(config_.brake, states, std::time(nullptr), brake.released_at, drains).headroom <= 0)
      return "the brake has tripped";
    return states[node_].unused && states[node_].reason == state_.reason ? "" : "its state was changed meanwhile";
  }

  bool begin(const MeasureHere& measure_here, std::int64_t drained_at, const RemedyAttempt& last) {
    // The daemon's looks would open the GPUs, and read on in the log.
    std::list<FileLock> no_other_looks;
    for (const std::string check : driver_checks) {
      if (!no_other_looks.emplace_back(config_.run_dir / (check + ".lock"), 1min).held())
        return withhold("the daemon is still looking at " + check);
    }
    const Measurements look = measure_here({driver_checks.begin(), driver_checks.end()}, {}, limit_);
    Findings findings = judge(look, config_.thresholds);
    for (Finding& finding : findings) {
      if (std::ranges::count(observed_, finding.check) > 0) finding.remedy = Remedy::none;
    }
    const RemedyChoice choice = choose_remedy(config_.remedies, look, findings, last.remedy);
    if (choice.remedy == Remedy::none) return withhold(choice.why_not);

    // History knows a remedy by its second.
    RemedyAttempt attempt{
        0, std::max(std::time(nullptr), last.time + 1), node_, choice.remedy, drained_at, boot_id(config_.sysroot)};
    // A node that waits for its turn should not load the controller's table of all nodes in each sweep.
    std::string objection = remedy_limit_reached(config_.remedies, log_.read(), node_, attempt.time);
    if (objection.empty()) objection = objection_in_slurm();
    if (objection.empty()) objection = log_.enter(attempt, config_.remedies);
    if (!objection.empty()) return withhold(objection);
    const bool done = carry_out(attempt);
    no_other_looks.clear();
    if (done && attempt.remedy == Remedy::gpu_reset) follow_up(attempt);
    return true;
  }

  bool carry_out(const RemedyAttempt& attempt) {
    const std::string name(name_of(attempt.remedy));
    syslog(LOG_NOTICE, "%s of %s, which is drained as: %s", name.c_str(), node_.c_str(), state_.reason.c_str());
    Record record{.stage = Stage::sweep, .node = node_, .time = attempt.time, .remedy = attempt.remedy};
    try {
      // The node may be gone before `keep` has delivered it.
      for (const auto& incident : store::incidents_in(record)) store::file_incident(config_.shared_dir, incident);
      if (attempt.remedy == Remedy::reboot) {
        slurm_.reboot(node_, state_.reason);
      } else {
        reset_gpus(config_, node_);
        forget_held_events(config_);
      }
    } catch (const std::runtime_error& error) {
      record.comment = "failed: " + printable(error.what(), 300);
      syslog(LOG_ERR, "%s of %s %s", name.c_str(), node_.c_str(), record.comment.c_str());
    }
    keep(config_, record);
    if (!record.comment.empty()) log_.end(attempt);
    return record.comment.empty();
  }

  // After ResumeTimeout, Slurm takes the drain off a node that it rebooted, and leaves it down. It might then return to
  // service untested, and no retest could run there.
  void await_registration() {
    std::string drained_as;
    for (const auto deadline = std::min(limit_.deadline, Clock::now() + longest_registration);
         state_.our_drain() && state_.down && !state_.unused && Clock::now() < deadline; state_ = fresh_state()) {
      if (std::exchange(drained_as, state_.reason) != state_.reason) {
        slurm_.drain({node_}, state_.reason);
      } else {
        std::this_thread::sleep_for(2s);
      }
    }
  }

  // A GPU may take minutes to join its fabric again, so one retest that fails is not the last.
  void follow_up(const RemedyAttempt& attempt) {
    const bool late = std::time(nullptr) - attempt.time > config_.remedies.timeout.count();
    if (attempt.remedy == Remedy::reboot && attempt.boot == boot_id(config_.sysroot)) {
      if (late) give_up(attempt, "it has not rebooted");
      return;
    }
    await_registration();
    const Retest result = retest(slurm_, config_, node_, {}, RetestGoal::resume_unattended, limit_);
    if (result.record.resumed) {
      // The next look would take the resume for an administrator's word that all it finds has been dealt with.
      for (const char* check : driver_checks) store::NodeMemory(config_).set_drained(check, "");
      log_.end(attempt);
    } else if (late || remedy_asked_for(result.record.findings) != Remedy::none) {
      give_up(attempt, result.refusal);
    }
  }

  void give_up(const RemedyAttempt& attempt, const std::string& why) const {
    syslog(LOG_WARNING, "%s stays drained after its %s: %s", node_.c_str(),
           std::string(name_of(attempt.remedy)).c_str(), why.c_str());
    log_.end(attempt);
  }

  slurm::Scheduler& slurm_;
  const Config& config_;
  const std::string& node_;
  const WaitLimit& limit_;
  store::RemedyLog log_{config_.shared_dir};
  NodeState state_ = fresh_state();
  Names observed_;  // the checks that only observe there
};

}  // namespace

std::chrono::seconds longest_remedy(const Config& config, const std::string& node) {
  // The rest is for the look before, and for the services.
  return config.remedies.reset_timeout + longest_retest(config, {node}) + 20min;
}

bool tend_drained_node(slurm::Scheduler& slurm, const Config& config, const std::string& node, const WaitLimit& limit,
                       const MeasureHere& measure_here) {
  return config.remedies.any() && DrainedNode(slurm, config, node, limit).tend(measure_here);
}

}  // namespace sanity::engine
