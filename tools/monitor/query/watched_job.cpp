#include "tools/monitor/query/watched_job.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace sanity::monitor {
namespace {

// In the order of Pace.
constexpr std::array<std::string_view, names(Pace()).size()> pace_metrics = {
    "watched_ranks", "unwatched_ranks", "step_seconds", "operations_per_second", "waiting_ratio",
    "pause_seconds", "stalled",         "stalls_total", "stalled_seconds_total"};

// A step may be shorter than the time between scrapes, or longer than a stall. A job's figures come from one of its
// nodes, which need not be in the scope, and a culprit that is dead says nothing of its jobs.
std::string watch_query(std::string_view metric, std::string_view labels, const Scope& scope, const Grid& grid) {
  const std::string series = fmt::format("sanity_job_{}{{$cluster$job}}", metric);
  std::string query =
      fmt::format("max by (slurm_job, {0}) ({1} or on (slurm_job) last_over_time({1}[$step]))", labels, series);
  if (scope.job.empty()) {
    query += " and on (slurm_job) (<sanity_node_job_info> or on (slurm_job) <sanity_job_stall_duration_seconds>)";
  }
  return fill_in(query, scope, grid);
}

RankPlace place_of(const Series& series) {
  const std::string rank = series.label("rank");
  return {rank.empty() ? -1 : static_cast<int>(std::strtol(rank.c_str(), nullptr, 10)), series.label("node")};
}

StragglerTrace& straggler_of(WatchedJob& job, const Series& series) {
  const RankPlace place = place_of(series);
  const auto cause = find_name<StragglerCause>(series.label("cause")).value_or(StragglerCause::unknown);
  for (StragglerTrace& known : job.stragglers) {
    if (known.place == place && known.cause == cause) return known;
  }
  const Values none(job.grid.count, NAN);
  return job.stragglers.emplace_back(StragglerTrace{place, cause, none, none, none});
}

// A job has two series if its user was not known at first.
void fill_gaps(Values& values, const Values& more) {
  std::ranges::transform(values, more, values.begin(), [](double one, double other) { return std::fmax(one, other); });
}

}  // namespace

std::vector<WatchedJob> fetch_watched_jobs(const Prometheus& prometheus, const Scope& scope, const Grid& grid) {
  std::map<std::string, WatchedJob, bool (*)(const std::string&, const std::string&)> jobs(naturally_before);
  const auto each_series = [&](std::string_view metric, std::string_view labels, const auto& take) {
    for (Series& series : prometheus.over(grid, watch_query(metric, labels, scope, grid))) {
      const auto [job, is_new] = jobs.try_emplace(series.label("slurm_job"));
      if (is_new) {
        job->second = {job->first, "", grid};
        job->second.pace.fill(Values(grid.count, NAN));
      }
      take(job->second, series);
    }
  };
  for (std::size_t figure = 0; figure < pace_metrics.size(); ++figure) {
    each_series(pace_metrics.at(figure), "user", [&](WatchedJob& job, const Series& series) {
      if (job.user.empty()) job.user = series.label("user");
      fill_gaps(job.pace.at(figure), series.values);
    });
    if (jobs.empty()) return {};
  }
  each_series("stall_duration_seconds", "node, rank, kind", [](WatchedJob& job, Series& series) {
    job.culprits.push_back({place_of(series), find_name<HangKind>(series.label("kind")).value_or(HangKind::none),
                            std::move(series.values)});
  });
  const auto of_stragglers = [&](std::string_view metric, Values StragglerTrace::* field, double scale) {
    each_series(metric, "node, rank, cause", [&](WatchedJob& job, const Series& series) {
      std::ranges::transform(series.values, (straggler_of(job, series).*field).begin(),
                             [&](double value) { return value * scale; });
    });
  };
  of_stragglers("straggler_slowness_ratio", &StragglerTrace::slower, 1);
  of_stragglers("straggler_cost_ratio", &StragglerTrace::cost, 1);
  of_stragglers("straggler_lost_gpu_seconds", &StragglerTrace::gpu_hours_lost, 1.0 / 3600);

  std::vector<WatchedJob> found;
  found.reserve(jobs.size());
  for (auto& [id, job] : jobs) found.push_back(std::move(job));
  return found;
}

std::optional<std::size_t> last_known(const Values& values) {
  for (std::size_t end = values.size(); end > 0; --end) {
    if (!std::isnan(values[end - 1])) return end - 1;
  }
  return std::nullopt;
}

}  // namespace sanity::monitor
