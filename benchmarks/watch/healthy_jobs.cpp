#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/watch/campaigns.hpp"
#include "benchmarks/watch/simulated_watch.hpp"

namespace sanity::simulation {
namespace {

// Their lengths are log-normal, with a factor of e for a standard deviation.
struct PauseHabit {
  Pause kind;
  double median_seconds;
};

constexpr PauseHabit first_compilation{Pause::all_ranks, 40};
constexpr auto later_pauses = std::to_array<PauseHabit>({{Pause::one_rank, 20},     // a checkpoint
                                                         {Pause::all_ranks, 10},    // a sharded one
                                                         {Pause::one_rank, 30},     // an evaluation
                                                         {Pause::evaluation, 30},   // on all ranks
                                                         {Pause::all_ranks, 10}});  // a new compilation
constexpr double seconds_between_pauses = 900;

struct HealthyCounts {
  double seconds = 0;
  double skipped_seconds = 0;
  int pauses = 0;
  int beyond_limit = 0;  // pauses
  int ended_at_limit = 0;
  int ended_wrongly = 0;
  int stragglers = 0;
  int mismatches = 0;
};

class HealthyJob {
 public:
  HealthyJob(const Campaign& campaign, std::uint64_t seed, HealthyCounts& counts)
      : campaign_(campaign),
        counts_(counts),
        dice_(~seed),
        cluster_(campaign.shape, seed),
        host_(cluster_.names(),
              [this](const JobWatch& watch, const WatchOrders& orders, double now) { observe(watch, orders, now); }) {}

  void run() {
    pause(first_compilation);
    while (goes_on()) {
      train(-seconds_between_pauses * std::log(1 - dice_.uniform()));
      if (goes_on()) pause(later_pauses[dice_.below(later_pauses.size())]);
    }
    counts_.seconds += ended_at_.value_or(cluster_.job().horizon()) + skipped_;
    counts_.skipped_seconds += skipped_;
    counts_.stragglers += static_cast<int>(named_.size());
  }

 private:
  double seconds_left() { return 3600 * campaign_.hours - cluster_.job().horizon() - skipped_; }
  bool goes_on() { return !ended_at_ && seconds_left() > 0; }

  void train(double seconds) {
    const double end = cluster_.job().horizon() + std::min(seconds, seconds_left());
    for (int step = 0; !ended_at_ && cluster_.job().horizon() < end; ++step) {
      if (step > 0 && step == campaign_.steps_between) {
        skipped_ += end - cluster_.job().horizon();
        return;
      }
      cluster_.job().step();
      host_.follow(cluster_);
    }
  }

  void pause(const PauseHabit& habit) {
    const double from = cluster_.job().horizon();
    cluster_.job().pause(habit.kind, dice_.lognormal(habit.median_seconds, 1));
    ++counts_.pauses;
    if (const double to = cluster_.job().horizon(); to - from >= limit_ - campaign_.shape.step_seconds) {
      ++counts_.beyond_limit;
      // The last operation comes a little before the pause, and the news of the next a little after it.
      may_end_ = {from + limit_ - campaign_.shape.step_seconds, to + report_seconds(cluster_.names().size())};
    }
    host_.follow(cluster_);
  }

  void observe(const JobWatch& watch, const WatchOrders& orders, double now) {
    if (ended_at_) return;
    counts_.mismatches += static_cast<int>(std::ranges::count(orders.news, WatchNews::mismatch));
    // Each new case asks something.
    if (!orders.inquiries.empty()) {
      for (const Straggler& one : watch.pace().stragglers) named_.insert(one.place.rank);
    }
    if (!orders.end_try) return;
    ended_at_ = now;
    ++(now >= may_end_.first && now <= may_end_.second ? counts_.ended_at_limit : counts_.ended_wrongly);
  }

  const Campaign& campaign_;
  HealthyCounts& counts_;
  double limit_ = WatchSettings().stall_seconds;
  Dice dice_;
  SimulatedCluster cluster_;
  SimulatedHost host_;
  double skipped_ = 0;
  std::pair<double, double> may_end_{-1, -1};
  std::optional<double> ended_at_;
  std::set<int> named_;
};

}  // namespace

void run_healthy_jobs(const Campaign& campaign) {
  HealthyCounts counts;
  for (int i = 0; i < campaign.trials; ++i)
    HealthyJob(campaign, next_digest(next_digest(0, campaign.seed), i), counts).run();
  fmt::print(
      "{} jobs, {:.1f} job-hours ({:.1f} not skipped), {} pauses, {} of them beyond the limit; {} ended at it, "
      "{} ended wrongly; {} false stragglers, {} false mismatches\n",
      campaign.trials, counts.seconds / 3600, (counts.seconds - counts.skipped_seconds) / 3600, counts.pauses,
      counts.beyond_limit, counts.ended_at_limit, counts.ended_wrongly, counts.stragglers, counts.mismatches);
}

}  // namespace sanity::simulation
