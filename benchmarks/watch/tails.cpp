// A rank that is far enough out in the tail to be named is too rare to wait for. So the slowest sixth of the ranks are
// moved, which keeps the median and the faster half. Half of them go to the tail, and each that is named counts for how
// likely such a rank is. The others are drawn anew, and then slowed down.
// JobWatch lists only eight stragglers, so the reports go to its StragglerFinder alone.
#include <fmt/format.h>

#include <numbers>

#include "benchmarks/watch/campaigns.hpp"
#include "benchmarks/watch/simulated_watch.hpp"

namespace sanity::simulation {
namespace {

// In standard deviations.
constexpr double tail_from = 2;
constexpr double tail_to = 7;

struct Tails {
  double false_weight = 0;
  int planted = 0;
  int slowed = 0;
  int slowed_in_time = 0;
};

// The step in which each rank was first named, or 0.
std::vector<int> steps_of_naming(SimulatedCluster& cluster, const Campaign& campaign) {
  std::vector<int> named(campaign.shape.ranks);
  const double interval = report_seconds(cluster.names().size());
  StragglerFinder finder(2 * interval);
  NodeReport report;
  int ticks = 0;
  for (int step = 1; cluster.job().horizon() < 3600 * campaign.hours; ++step) {
    cluster.job().step();
    for (const SentReport& sent : cluster.run_until(cluster.job().horizon())) {
      for (; ticks * interval / 4 <= sent.arrives; ++ticks) finder.judge(ticks * interval / 4);
      decode_report(sent.body, report);
      for (const RankReport& rank : report) {
        for (const StepTimes& times : rank.steps) finder.hear({sent.node, rank.summary.pid}, times, sent.arrives);
      }
    }
    for (const auto& [id, slow] : finder.stragglers()) {
      if (int& first = named[id.pid - first_pid]; first == 0) first = step;
    }
  }
  return named;
}

void add_job(Tails& tails, const Campaign& campaign, std::uint64_t seed) {
  Dice dice(~seed);
  SimulatedCluster cluster(campaign.shape, seed);
  const double spread = campaign.shape.spread;
  std::map<int, double> planted;
  std::vector<int> slowed;
  for (int rank = 0; rank < campaign.shape.ranks; ++rank) {
    if (cluster.job().slower(rank) < spread) continue;
    if (planted.size() <= slowed.size()) {
      planted[rank] = std::lerp(tail_from, tail_to, dice.uniform());
      cluster.job().set_slower(rank, planted[rank] * spread);
    } else {
      slowed.push_back(rank);
      cluster.job().set_slower(rank, dice.normal(spread));
      cluster.job().slow_down(rank, campaign.slower);
    }
  }
  const std::vector<int> named = steps_of_naming(cluster, campaign);
  for (const auto& [rank, deviations] : planted) {
    ++tails.planted;
    const double density = std::exp(-deviations * deviations / 2) / std::sqrt(2 * std::numbers::pi);
    if (named[rank] > 0) tails.false_weight += density * (tail_to - tail_from);
  }
  for (const int rank : slowed) {
    ++tails.slowed;
    if (named[rank] > 0 && named[rank] <= 30) ++tails.slowed_in_time;
  }
}

}  // namespace

void run_tails(const Campaign& campaign) {
  Tails tails;
  for (int i = 0; i < campaign.trials; ++i) add_job(tails, campaign, next_digest(next_digest(0, campaign.seed), i));
  fmt::print("{:.2f} false stragglers in 1,000 jobs; {} of {} slow from the start named within 30 steps ({:.2f}%)\n",
             1000 * tails.false_weight / tails.planted * campaign.shape.ranks, tails.slowed_in_time, tails.slowed,
             100.0 * tails.slowed_in_time / tails.slowed);
}

}  // namespace sanity::simulation
