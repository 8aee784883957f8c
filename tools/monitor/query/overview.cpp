#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/protocol/json.hpp"
#include "tools/monitor/query/charts.hpp"
#include "tools/monitor/query/views.hpp"
#include "tools/monitor/query/watch_report.hpp"

namespace sanity::monitor {
namespace {

struct Table {
  const char* name;
  std::string_view query;
  bool outside_the_job = false;  // a job's failed tries come before its time, and its epilog after
};

// Each becomes a list of its series' labels, with their values at the end of the span.
constexpr auto tables = std::to_array<Table>({
    {"reporting", R"(group by (node) (sanity_monitor_source_up{$scope,source!="fleet"}))"},
    {"sources", "group by (source) (sanity_monitor_source_up{$scope} == 1)"},
    {"gpus", "count by (node) (group by (node, gpu) (sanity_gpu_up{$scope}))"},
    {"states", "group by (node, state) (sanity_slurm_node_info{$scope})"},
    {"drains", "max by (node, by, reason) (sanity_drain_timestamp_seconds{$scope})"},
    {"lost", "max by (node, gpu) (sanity_gpu_up{$scope}) == 0"},
    {"slowed", R"(group by (node, gpu, reason) (
                    avg_over_time(sanity_gpu_clock_event{$scope,reason=~"sw_thermal|hw_thermal|power_brake"}[3m]) > 0.5))"},
    {"failures", "group by (node, source, error) (sanity_monitor_failure_info{$scope})"},
    // Limited kind by kind, so that thousands of warnings or passes cannot crowd out a fault.
    {"events", R"(topk by (verdict) (200, max by (node, gpu, address, code, verdict) (
                    sanity_kernel_events_total{$scope,verdict=~"drain|warn"})))"},
    {"jobs", "topk(500, count by (slurm_job, user) (sanity_node_job_info{$scope$job}))"},
    {"failed_runs", R"(topk by (stage, verdict) (200, max by (node, blamed, slurm_job, restart, stage, verdict) (
                         last_over_time(sanity_stage_start_timestamp_seconds{$scope$job,verdict!~"pass|skipped"}[$span]))))",
     true},
    {"passed_runs", R"(topk(200, min by (slurm_job, restart, stage, verdict) (
                         last_over_time(sanity_stage_start_timestamp_seconds{$scope$job,verdict="pass"}[$span]))))",
     true},
    {"verdicts", R"(topk by (cause) (100, max by (slurm_job, restart, cause, nodes, evidence, advice) (
                      last_over_time(sanity_job_verdict_timestamp_seconds{$scope$job}[$span]))))",
     true},
    {"cpu", R"(1 - sum($rate(sanity_node_cpu_seconds_total{$scope,mode="idle"}[$window]))
                 / sum($rate(sanity_node_cpu_seconds_total{$scope}[$window])))"},
    {"iowait", R"(sum($rate(sanity_node_cpu_seconds_total{$scope,mode="iowait"}[$window]))
                  / sum($rate(sanity_node_cpu_seconds_total{$scope}[$window])))"},
    {"host_memory", "1 - sum(sanity_node_memory_available_bytes{$scope}) / sum(sanity_node_memory_bytes{$scope})"},
});

Json rows_of(const std::vector<Series>& found) {
  Json rows = Json::array();
  for (const Series& series : found) rows.emplace_back(series.labels)["value"] = series.values.at(0);
  return rows;
}

// At the end of the span, those in trouble first and then the largest.
Json watched_rows(const Prometheus& prometheus, const Scope& scope) {
  constexpr std::size_t most_rows = 500;
  auto jobs = fetch_watched_jobs(prometheus, scope, {scope.span.to});
  // The span of a job that has ended reaches a little beyond it.
  if (jobs.empty() && !scope.job.empty()) {
    jobs = fetch_watched_jobs(prometheus, scope, {scope.span.to, 60 + scope.span.seconds() / 100});
  }
  std::ranges::stable_sort(jobs, std::greater(), [](const WatchedJob& job) {
    return std::tuple(!job.culprits.empty(), !job.stragglers.empty(), std::fmax(job[Pace::ranks][0], 0));
  });
  Json rows = Json::array();
  for (const WatchedJob& job : std::span(jobs).first(std::min(jobs.size(), most_rows))) {
    Json& row = rows.emplace_back(pace_json(job));
    row.update({{"job", job.id}, {"user", job.user}, {"troubles", Json::array()}});
    for (const WatchAccount& account : accounts_of(job, {})) {
      Names nodes;
      for (const RankPlace& place : account.ranks) {
        if (!place.node.empty()) nodes.push_back(place.node);
      }
      row["troubles"].push_back({{"pattern", account.pattern},
                                 {"title", account.title},
                                 {"nodes", nodes},
                                 {"where", account.where},
                                 {"text", account.words}});
    }
  }
  return rows;
}

}  // namespace

std::string overview(const Prometheus& prometheus, Scope scope) {
  const auto clusters = find_clusters(prometheus, scope.span);
  if (scope.cluster.empty() && !clusters.empty()) scope.cluster = clusters.front();
  const auto nodes = find_nodes(prometheus, scope);
  if (!scope.job.empty()) scope.nodes = nodes;
  const Scope asked = scope;
  if (Scope own = scope; !scope.job.empty() && !nodes.empty() && narrow_to_job(prometheus, own)) {
    // With room before it for the checks of its start.
    scope.span = {std::max(scope.span.from, own.span.from - 60 - own.span.seconds() / 20), own.span.to};
  }
  Json json = {{"prometheus", prometheus.url()}, {"clusters", clusters}, {"cluster", scope.cluster},
               {"from", scope.span.from},        {"to", scope.span.to},  {"nodes", nodes}};
  if (nodes.empty()) return dump(json);
  for (const Table& table : tables) {
    const Scope& within = table.outside_the_job ? asked : scope;
    json[table.name] = rows_of(prometheus.at(within.span.to, fill_in(table.query, within, {})));
  }
  json["watched"] = watched_rows(prometheus, scope);
  for (const Chart& each : charts) {
    const bool of_job = each.of == ChartOf::watched_job;
    if (of_job && scope.job.empty()) continue;
    json["charts"].push_back({{"name", each.name},
                              {"title", each.title},
                              {"unit", each.unit},
                              {"by_gpu", each.by_gpu()},
                              {"of_job", of_job},
                              {"note", each.note}});
  }
  return dump(json);
}

std::string error_json(const std::string& message) {
  return dump({{"error", message}});
}

}  // namespace sanity::monitor
