#include <fmt/format.h>

#include "base/statistics.hpp"
#include "tools/monitor/query/patterns.hpp"

namespace sanity::monitor {
namespace {

using JobGpus = std::vector<const Trace*>;

// The team's median at each point of one member's grid, where at least three have a value.
class TeamMedian {
 public:
  TeamMedian(const JobGpus& team, Signal signal) {
    std::map<std::int64_t, Values> points;
    for (const Trace* trace : team) {
      for (std::size_t at = 0; at < trace->grid.count; ++at) {
        if (!std::isnan((*trace)[signal][at])) points[trace->grid.time(at)].push_back((*trace)[signal][at]);
      }
    }
    for (const auto& [time, values] : points) {
      if (values.size() >= 3) medians_[time] = base::median(values, Between::nearer);
    }
  }

  Values on(const Grid& grid) const {
    Values values(grid.count, NAN);
    for (std::size_t at = 0; at < grid.count; ++at) {
      if (const auto found = medians_.find(grid.time(at)); found != medians_.end()) values[at] = found->second;
    }
    return values;
  }

 private:
  std::map<std::int64_t, double> medians_;
};

struct Comparison {
  Signal signal;
  bool (*lags)(double own, double peers);
  double scale;
  std::string_view words;
};

// Under the power cap, healthy GPUs of one model run up to 7% from their median clock. Peers that wait for a slow GPU
// inside a collective still look busy; those that wait on the host do not.
constexpr auto comparisons = std::to_array<Comparison>({
    {Signal::mhz, [](double own, double peers) { return own < 0.88 * peers; }, 1,
     "Under load its clock was {:.0f} MHz, and that of the job's other GPUs {:.0f}, for {}."},
    {Signal::sm_activity, [](double own, double peers) { return own < 0.75 * peers && peers > 0.3; }, 100,
     "Its SMs were {:.0f}% busy, and those of the job's other GPUs {:.0f}%, for {}."},
    {Signal::utilisation, [](double own, double peers) { return own < 0.75 * peers; }, 100,
     "A kernel ran on it {:.0f}% of the time, and on the job's other GPUs {:.0f}%, for {}."},
    {Signal::utilisation, [](double own, double peers) { return own > 0.9 && peers < 0.7 * own; }, 100,
     "It worked {:.0f}% of the time while the job's other GPUs, which wait for it, worked {:.0f}%, for {}."},
});

std::optional<Sign> compare(const Trace& trace, const Comparison& comparison, Values peers, const Values& peers_busy) {
  const Values& own = trace[comparison.signal];
  // An idle GPU is another pattern's, and has a low clock for a good reason.
  const auto working = [&](std::size_t at) { return trace[Signal::utilisation][at] > 0.1 && peers_busy[at] > 0.2; };
  const auto lagging = [&](std::size_t at) { return working(at) && comparison.lags(own[at], peers[at]); };
  std::vector<std::size_t> points;
  std::size_t worked = 0;
  for (std::size_t at = 0; at < own.size(); ++at) {
    if (lagging(at)) points.push_back(at);
    if (!points.empty() && working(at)) ++worked;
  }
  const double seconds = static_cast<double>(points.size()) * static_cast<double>(trace.grid.step);
  if (points.size() < 5 || seconds < pattern_seconds || 2 * points.size() < worked) return std::nullopt;
  const double mine = base::median(where(own, lagging), Between::nearer);
  const double theirs = base::median(where(peers, lagging), Between::nearer);
  return Sign{Pattern::lagging_gpu,
              &trace,
              points.front(),
              points.back() + 1,
              std::abs(1 - mine / theirs),
              fmt::format(fmt::runtime(comparison.words), comparison.scale * mine, comparison.scale * theirs,
                          spell_duration(seconds)),
              {{comparison.signal, own}, {comparison.signal, std::move(peers), true}}};
}

void add_stragglers(const JobGpus& team, std::vector<Sign>& signs) {
  const TeamMedian busy(team, Signal::utilisation);
  std::map<const Trace*, Sign> found;
  for (const Comparison& comparison : comparisons) {
    const TeamMedian median(team, comparison.signal);
    for (const Trace* trace : team) {
      auto sign = compare(*trace, comparison, median.on(trace->grid), busy.on(trace->grid));
      if (sign) found.try_emplace(trace, std::move(*sign));
    }
  }
  // When many differ, the job gives its GPUs different work.
  if (found.size() > std::max<std::size_t>(1, team.size() / 4)) return;
  for (auto& [trace, sign] : found) signs.push_back(std::move(sign));
}

}  // namespace

std::vector<Sign> find_stragglers(const std::vector<Trace>& traces) {
  std::map<std::string, JobGpus> teams;
  for (const Trace& trace : traces) {
    if (!trace.job.empty()) teams[trace.job].push_back(&trace);
  }
  std::vector<Sign> signs;
  for (const auto& [job, team] : teams) add_stragglers(team, signs);
  return signs;
}

}  // namespace sanity::monitor
