#include "tools/monitor/query/watch_signs.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace sanity::monitor {
namespace {

constexpr std::size_t most_stragglers_named = 8;

// One step may hold several stalls. The culprits of one have the same duration.
std::optional<StallSign> stall_at(const WatchedJob& job, HangKind kind, std::size_t at) {
  std::optional<StallSign> stall;
  for (const CulpritTrace& culprit : job.culprits) {
    const double seconds = culprit.seconds[at];
    if (culprit.kind != kind || std::isnan(seconds) || (stall && seconds < stall->seconds)) continue;
    if (!stall || seconds > stall->seconds) stall = StallSign{kind, {}, seconds, at};
    if (culprit.place != RankPlace()) stall->culprits.push_back(culprit.place);
  }
  if (!stall) return stall;
  std::ranges::sort(stall->culprits);
  // A try that ends in a stall leaves a gap.
  const Values& stalled = job[Pace::stalled];
  const bool ended_in_step = stalled[at] == 0 && kind != HangKind::mismatch;
  stall->over = ended_in_step || (at + 1 < stalled.size() && !std::isnan(stalled[at + 1]));
  return stall;
}

bool has_value(const Values& values, std::size_t at) {
  return !std::isnan(values[at]);
}

// Whether it holds on the job's grid for at least half of the guess's time.
bool mostly(const WatchedJob& job, const Sign& guess, const auto& holds) {
  std::size_t points = 0;
  for (std::size_t own = guess.begin; own < guess.end; ++own) {
    const auto at = static_cast<std::size_t>((guess.trace->grid.time(own) - job.grid.start) / job.grid.step);
    if (at < job.grid.count && holds(at)) ++points;
  }
  return 2 * points >= guess.end - guess.begin;
}

// Where the watch suspects the same node's hardware, the guess adds which GPU it is.
bool blames_something_else(const WatchedJob& job, const Sign& guess) {
  bool named = false;
  for (const StragglerTrace& straggler : job.stragglers) {
    if (!mostly(job, guess, [&](std::size_t at) { return has_value(straggler.cost, at); })) continue;
    if (straggler.place.node == guess.trace->node && straggler.cause != StragglerCause::job) return false;
    named = true;
  }
  return named;
}

}  // namespace

std::vector<StallSign> stalls_in(const WatchedJob& job) {
  std::vector<StallSign> stalls;
  for (std::size_t index = 0; index < names(HangKind()).size(); ++index) {
    const auto kind = static_cast<HangKind>(index);
    for (std::size_t end = job.grid.count; end > 0; --end) {
      auto stall = stall_at(job, kind, end - 1);
      if (!stall || (stall->over && stall->seconds < pattern_seconds && kind != HangKind::mismatch)) continue;
      stalls.push_back(std::move(*stall));
      break;
    }
  }
  std::ranges::stable_sort(stalls, std::greater(), &StallSign::last);
  return stalls;
}

std::vector<StragglerSign> stragglers_in(const WatchedJob& job, const Names& nodes) {
  // The watch may change its mind about a rank's cause.
  std::map<RankPlace, const StragglerTrace*> latest;
  for (const StragglerTrace& trace : job.stragglers) {
    if (!last_known(trace.cost) || (!nodes.empty() && std::ranges::count(nodes, trace.place.node) == 0)) continue;
    const StragglerTrace*& known = latest[trace.place];
    if (!known || last_known(trace.cost) > last_known(known->cost)) known = &trace;
  }
  std::vector<std::pair<std::size_t, const StragglerTrace*>> traces;
  traces.reserve(latest.size());
  for (const auto& [place, trace] : latest) traces.emplace_back(last_known(trace->cost).value_or(0), trace);
  std::ranges::stable_sort(traces, std::greater(), [](const auto& each) { return each.second->cost[each.first]; });

  std::vector<StragglerSign> signs;
  for (const auto cause : {StragglerCause::hardware, StragglerCause::unknown, StragglerCause::job}) {
    StragglerSign sign{cause, {}, job.grid.count};
    for (const auto& [last, trace] : traces) {
      if (trace->cause != cause || sign.ranks.size() == most_stragglers_named) continue;
      if (sign.ranks.empty()) sign.cost = trace->cost;
      sign.ranks.push_back({trace->place, trace->slower[last], trace->cost[last], trace->gpu_hours_lost[last], cause});
      std::size_t first = 0;
      while (!has_value(trace->cost, first)) ++first;
      sign.first = std::min(sign.first, first);
      sign.last = std::max(sign.last, last);
    }
    if (!sign.ranks.empty()) signs.push_back(std::move(sign));
  }
  return signs;
}

bool outranks(const WatchedJob& job, const Sign& guess) {
  if (guess.trace->job != job.id) return false;
  const auto stalled = [&] {
    return mostly(job, guess, [&](std::size_t at) { return job[Pace::stalled][at] == 1; }) && !stalls_in(job).empty();
  };
  const auto advances = [&](std::size_t at) {
    return job[Pace::operations_per_second][at] > 0 && job[Pace::unwatched_ranks][at] == 0;
  };
  switch (guess.pattern) {
    case Pattern::blocked_job:
      return stalled() || mostly(job, guess, advances);
    case Pattern::idle_job:
    case Pattern::input_bottleneck:
      return stalled();
    case Pattern::lagging_gpu:
      return stalled() || blames_something_else(job, guess);
    default:
      return false;
  }
}

}  // namespace sanity::monitor
