#include "engine/restart.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/log.hpp"
#include "engine/node_hold.hpp"

namespace sanity::engine {
namespace {

// What the job's nodes get for their Epilogs before we leave it to Slurm's own timer.
constexpr auto longest_clean_up = 10min;
// What Slurm's scheduler gets to look at a job, before the reason for which that waits is believed.
constexpr auto time_to_schedule = 5s;

// Slurm reports a requeued job with a range, such as --nodes=2-3, at the size that it had. So we may tell it that it
// cannot start, although it will on fewer nodes.
std::string describe_wait(const Job& job, const Vacancies& vacancies, std::size_t held, std::chrono::seconds hold_for) {
  if (!vacancies.can_ever_fit()) {
    return fmt::format(
        "the job cannot start again as things are: it needs {}, and {} has {} in service that it may use. It waits "
        "until an administrator returns one. To run sooner, submit it with fewer nodes.",
        counted(vacancies.needed, "node"), job.partition, vacancies.usable);
  }
  std::string text = fmt::format("the job waits for {} to come free.", counted(vacancies.awaited(), "node"));
  if (vacancies.healthy.size() + vacancies.others.size() < vacancies.needed)
    text += " Too few nodes of the same kind are in service for it, so it may have to wait for a repair.";
  if (held == 0) return text;
  return fmt::format("{} It keeps its {} for up to {}.", text, counted(held, "healthy node"),
                     hold_for % 1min == 0s ? counted(hold_for / 1min, "minute") : counted(hold_for.count(), "second"));
}

// Not those that were drained. If a job can see no node at all, Slurm holds it for its constraints.
Names to_fence(const Restart& restart) {
  Names nodes = restart.had;
  std::erase_if(nodes, [&](const std::string& node) {
    return std::ranges::count(restart.decision.drains, node, &Drain::node) > 0;
  });
  return nodes.empty() ? restart.had : nodes;
}

class Follower {
 public:
  Follower(slurm::Scheduler& slurm, const Restart& restart, const Timer& timer)
      : slurm_(slurm), restart_(restart), timer_(timer), hold_(slurm, restart.job, restart.had) {}

  void run() {
    // A call that fails is made again in the next round, but not for ever: Slurm may have forgotten the job.
    for (int failures = 0; !done_ && failures < 10;) {
      failures = or_log([&] { advance(); }) ? 0 : failures + 1;
      // Often while seconds count, and seldom while it waits.
      const auto waited = timer_.now() - let_go_at_.value_or(start_);
      const auto often = restart_.decision.hold_for > 0s ? 250ms : 1000ms;
      if (!done_) timer_.sleep(failures > 0 || waited > 2 * time_to_schedule ? 2s : often);
    }
    if (restart_.decision.hold_for == 0s) return;
    if (!let_go_at_) or_log([&] { lift_fence(slurm_, restart_.job); });
    hold_.release();
  }

 private:
  void advance() {
    const std::vector<Job> jobs = slurm_.components(restart_.job.leader);
    const Job& job = jobs.front();
    if (unnoted_ && !job.is_completing()) note_late(job);
    const auto waits = [&](const Job& part) { return part.is_pending() || (part.is_completing() && !let_go_at_); };
    done_ = job.restart != restart_.job.restart + 1 || job.is_held() || !std::ranges::all_of(jobs, waits);
    if (done_) return;

    const auto now = timer_.now();
    if (!clean_at_ && std::ranges::all_of(jobs, &Job::is_pending)) {
      clean_at_ = now;
      // Only now does Slurm say how many nodes the job asks for.
      renew_at_ = now;
    }
    if (holds() && now >= renew_at_ && !unnoted_) {
      // The job must start whatever becomes of its hold.
      const bool renewed = or_log([&] { renew_hold(jobs); });
      renew_at_ = now + (renewed ? hold_lease / 3 : 2s);
    }
    if (!let_go_at_ && clean_at_ && now >= *clean_at_ + restart_.decision.pause) let_go(jobs);
    if (std::ranges::any_of(jobs, &Job::has_bad_constraints)) undo_bad_constraints(job);
    if (let_go_at_) {
      give_up_if_due(job);
    } else {
      done_ = now > start_ + longest_clean_up;
    }
    if (holding_ && !holds()) stop_holding();
  }

  bool holds() const { return timer_.now() < end_; }

  // A fence passes. What does not, such as maintenance that the job would run into, must end our hold instead.
  void undo_bad_constraints(const Job& job) {
    if (!bad_since_) bad_since_ = timer_.now();
    if (timer_.now() > *bad_since_ + hold_lease) end_ = timer_.now();
    if (!holds()) hold_.release();
    slurm_.release(job);
    if (restart_.decision.to_head) slurm_.move_to_head(job);
  }

  void note_late(Job job) {
    unnoted_ = false;
    Decision decision = restart_.decision;
    note_in_restart_log(slurm_, job, restart_.job.restart, decision);
    if (!job.is_pending()) return;
    if (decision.action == JobAction::requeued) {
      prepare_restart(slurm_, decision, job);
    } else {
      slurm_.cancel(job);
    }
  }

  void renew_hold(const std::vector<Job>& jobs) {
    const bool first = !vacancies_;
    vacancies_ = hold_.survey(jobs);
    // A node that stays in service fails job after job, and their fences would never let the partition go on.
    if (first && !restart_.decision.drains.empty() && vacancies_->can_ever_fit())
      or_log([&] { widen_fence(slurm_, restart_.job, to_fence(restart_), *vacancies_); });
    // Its owner can make a job that waits larger, or move it, and the place that we keep is not for that one.
    const bool same = vacancies_->needed <= restart_.most_nodes &&
                      std::ranges::count(split(jobs.front().partition, ","), restart_.job.partition) > 0;
    holding_ = hold_.keep(jobs.front(), same ? nodes_to_hold(*vacancies_) : Names());
  }

  void let_go(const std::vector<Job>& jobs) {
    slurm_.start_after(restart_.job, 0s);
    let_go_at_ = timer_.now();
    const Decision& decision = restart_.decision;
    // Not before, since the job must be in the queue when the nodes are offered again.
    if (decision.hold_for > 0s) or_log([&] { lift_fence(slurm_, restart_.job); });
    if (decision.hold_for == 0s && !is_first_to_fail(jobs.front())) return;
    const Vacancies vacancies = vacancies_ ? *vacancies_ : hold_.survey(jobs);
    // On nodes that jobs share, it may fit where none is idle. Slurm then empties the file anyway.
    if (vacancies.can_ever_fit() && vacancies.awaited() == 0) return;
    tell(describe_wait(jobs.front(), vacancies, holding_ ? vacancies.healthy.size() : 0, decision.hold_for));
  }

  // With no fence to choose between them, each of the nodes that fail together follows the restart. One speaks.
  bool is_first_to_fail(const Job& job) const {
    const RestartEntry* entry = job.restart_log.ended(restart_.job.restart);
    const Findings failures = entry == nullptr ? Findings() : entry->failures();
    return failures.size() < 2 || failures.front().node == parse_headline(restart_.decision.reason).node;
  }

  void give_up_if_due(const Job& job) {
    const bool elsewhere = timer_.now() > *let_go_at_ + time_to_schedule && job.waits_for_more_than_nodes();
    if (elsewhere) tell(fmt::format("the job waits for {}, so no node is kept for it.", job.state_reason));
    done_ = elsewhere || !holds();
  }

  void stop_holding() {
    holding_ = false;
    hold_.release();
    tell("the job has waited longer than the site keeps nodes for it. It stays first in the queue.");
  }

  void tell(const std::string& text) {
    or_log([&] { slurm_.tell_owner(restart_.job, {printable("sanity-check: " + text, 400)}); });
  }

  slurm::Scheduler& slurm_;
  const Restart& restart_;
  const Timer& timer_;
  NodeHold hold_;
  Clock::time_point start_ = timer_.now();
  Clock::time_point end_ = start_ + restart_.decision.hold_for;  // of the hold
  std::optional<Clock::time_point> bad_since_;
  Clock::time_point renew_at_ = start_;
  std::optional<Clock::time_point> clean_at_;   // since when no node is completing the job
  std::optional<Clock::time_point> let_go_at_;  // since when it may start
  std::optional<Vacancies> vacancies_;          // at the last renewal
  bool unnoted_ = restart_.unnoted;
  bool holding_ = false;
  bool done_ = false;
};

}  // namespace

void note_in_restart_log(slurm::Scheduler& slurm, Job& job, int restart, Decision& decision) {
  try {
    // Draining can take seconds, in which other nodes may have written.
    job.restart_log = slurm.job(job.id).restart_log;
    job.restart_log.record({restart, decision.action, decision.reason});
    if (decision.to_head && job.priority != head_priority) job.restart_log.nice = job.nice;
    slurm.write_restart_log(job);
  } catch (const slurm::Error& error) {
    // A restart that is not counted could be repeated for ever.
    if (decision.action == JobAction::requeued) decision.action = JobAction::stopped;
    decision.notes.push_back(fmt::format("The failure could not be noted in the job's record: {}.", error.what()));
  }
}

std::optional<Restart> begin_restart(slurm::Scheduler& slurm, const Decision& decision, const Job& job) {
  Restart restart{job, job.nodes, decision, job.node_count};
  bool first = true;
  or_log([&] {
    if (job.is_heterogeneous()) {
      const std::vector<Job> components = slurm.components(job.leader);
      restart.job = components.front();
      restart.job.restart = job.restart;
      restart.had.clear();
      for (const Job& part : components) restart.had.insert(restart.had.end(), part.nodes.begin(), part.nodes.end());
    }
    if (restart.decision.hold_for > 0s) first = put_up_fence(slurm, restart.job, to_fence(restart));
  });
  restart.most_nodes = std::max(restart.most_nodes, restart.had.size());
  return first ? std::optional(restart) : std::nullopt;
}

void prepare_restart(slurm::Scheduler& slurm, const Decision& decision, const Job& job) {
  if (!decision.avoid.empty()) or_log([&] { slurm.exclude(job, decision.avoid); });
  // Another node's prolog may have held it. Slurm then refuses a priority, and a crowd would ask again and again.
  if (decision.to_head && !job.is_held()) or_log([&] { slurm.move_to_head(job); });
}

void follow_restart(slurm::Scheduler& slurm, const Restart& restart, const Timer& timer) {
  // Under --requeue=expedite or a short requeue_delay, Slurm would start it with no pause.
  if (!restart.unnoted) or_log([&] { slurm.start_after(restart.job, longest_pause); });
  Follower(slurm, restart, timer).run();
}

}  // namespace sanity::engine
