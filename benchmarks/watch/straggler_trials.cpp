#include <fmt/format.h>

#include "base/statistics.hpp"
#include "benchmarks/watch/campaigns.hpp"
#include "benchmarks/watch/simulated_watch.hpp"

namespace sanity::simulation {
namespace {

constexpr int steps_allowed = 30;

struct Trial {
  int named_in = 0;  // the step of the slowdown that was under way; 0 for never
  bool named_another = false;
  double slower = NAN;  // as it was last said to be
  double cost = NAN;
  double true_cost = NAN;
};

// The same job with the same noise, with and without the slow rank.
double true_cost(const JobShape& shape, std::uint64_t seed, int rank, double slower) {
  const auto seconds = [&](double share) {
    SimulatedJob job(shape, seed);
    job.slow_down(rank, share);
    for (int step = 0; step < steps_allowed; ++step) {
      job.step();
      for (int each = 0; each < shape.ranks; ++each) job.operations_of(each).clear();
    }
    return job.horizon();
  };
  return 1 - seconds(0) / seconds(slower);
}

Trial run_trial(const Campaign& campaign, std::uint64_t seed, bool with_cost) {
  Dice dice(~seed);
  const int slow = dice.below(campaign.shape.ranks);
  Trial trial;
  int step = campaign.from_start ? 1 : -24 - dice.below(16);
  SimulatedCluster cluster(campaign.shape, seed);
  SimulatedHost host(cluster.names(), [&](const JobWatch& watch, const WatchOrders&, double) {
    for (const Straggler& one : watch.pace().stragglers) {
      if (one.place.rank != slow || step < 1) {
        trial.named_another = true;
        continue;
      }
      if (trial.named_in == 0) trial.named_in = step;
      trial.slower = one.slower;
      trial.cost = one.cost;
    }
  });
  // A miss is followed further only where that is cheap.
  const int last_step = campaign.shape.ranks <= 512 ? 200 : steps_allowed;
  for (; step <= (trial.named_in == 0 ? last_step : steps_allowed); ++step) {
    if (step == 1) cluster.job().slow_down(slow, campaign.slower);
    cluster.job().step();
    host.follow(cluster);
  }
  if (with_cost && trial.named_in > 0) trial.true_cost = true_cost(campaign.shape, seed, slow, campaign.slower);
  return trial;
}

}  // namespace

void run_straggler_trials(const Campaign& campaign) {
  int hits = 0;
  int others = 0;
  std::vector<double> steps;
  std::vector<double> slower;
  std::vector<double> costs;
  std::vector<double> true_costs;
  for (int i = 0; i < campaign.trials; ++i) {
    const Trial trial = run_trial(campaign, next_digest(next_digest(0, campaign.seed), i), i % 5 == 0);
    hits += trial.named_in > 0 && trial.named_in <= steps_allowed && !trial.named_another ? 1 : 0;
    others += trial.named_another ? 1 : 0;
    if (trial.named_in > 0) steps.push_back(trial.named_in);
    slower.push_back(trial.slower);
    costs.push_back(std::isnan(trial.true_cost) ? NAN : trial.cost);
    true_costs.push_back(trial.true_cost);
  }
  fmt::print(
      "{} of {} within {} steps ({:.1f}%), {} at all, another rank in {}; steps: median {:.0f}, 99% {:.0f}; "
      "said to be {:.1f}% slower and to cost {:.1f}%, truly {:.1f}%\n",
      hits, campaign.trials, steps_allowed, 100.0 * hits / campaign.trials, steps.size(), others, median(steps),
      quantile(steps, 0.99), 100 * mean(slower), 100 * mean(costs), 100 * mean(true_costs));
}

}  // namespace sanity::simulation
