#include "tools/monitor/query/charts.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/protocol/json.hpp"
#include "tools/monitor/query/views.hpp"

namespace sanity::monitor {
namespace {

// More lines than this cannot be told apart.
constexpr std::size_t most_lines = 16;
constexpr std::size_t most_nodes_matched = 128;

const Chart& find_chart(const std::string& name) {
  const auto* found = std::ranges::find(charts, name, &Chart::name);
  if (found == charts.end()) throw InputError(fmt::format("there is no chart named '{}'", printable(name, 40)));
  return *found;
}

std::string query_of(const Chart& chart, const Scope& scope, const Grid& grid) {
  return (chart.by_gpu() ? fill_in_for_gpus : fill_in)(chart.query, scope, grid);
}

Values scaled(Values values, const Chart& chart) {
  for (double& value : values) value = std::round(value * chart.scale * 1000) / 1000;
  return values;
}

// A job's charts by node show the nodes that it ran on.
Scope on_its_nodes(const Prometheus& prometheus, Scope scope) {
  if (!scope.job.empty()) scope.nodes = find_nodes(prometheus, scope);
  return scope;
}

std::string line_name(const Series& series) {
  return series.label("node") + (series.labels.contains("gpu") ? " gpu" + series.label("gpu") : "");
}

// The GPUs or the nodes that a chart is of. The whole span is searched only if few are left at its end.
std::vector<std::string> members_of(const Prometheus& prometheus, const Scope& scope, bool gpus) {
  std::string metric = "sanity_monitor_source_up{$scope,source!=\"fleet\"}";
  if (gpus) metric = scope.job.empty() ? "sanity_gpu_up{$scope}" : "sanity_gpu_job_info{$scope$job}";
  std::vector<Series> found;
  for (const std::string& inventory : {metric, "last_over_time(" + metric + "[$span])"}) {
    if (found.size() > most_lines) break;
    found = prometheus.at(scope.span.to, fill_in("group by (node, gpu) (" + inventory + ")", scope, {}));
  }
  std::vector<std::string> names(found.size());
  std::ranges::transform(found, names.begin(), line_name);
  std::ranges::sort(names, naturally_before);
  return names;
}

// Every member has its place, with values or without, so that it has one colour in all charts.
Json lines_of(const std::vector<Series>& found, const std::vector<std::string>& members, const Chart& chart) {
  Json lines = Json::array();
  if (found.empty()) return lines;
  for (const std::string& name : members) {
    const auto series = std::ranges::find(found, name, line_name);
    lines.push_back({{"name", name}, {"values", series == found.end() ? Values() : scaled(series->values, chart)}});
  }
  return lines;
}

// Prometheus folds plain series seven times as fast as those that it must first group or match. So none is grouped
// here, and a large job is taken to have its nodes to itself.
void add_summary(Json& json, const Prometheus& prometheus, const Chart& chart, Scope scope, const Grid& grid) {
  if (scope.nodes.size() > most_nodes_matched) scope.job.clear();
  std::string query = fill_in(chart.query, scope, grid);
  if (chart.by_gpu()) query = of_the_jobs_gpus(query, scope, grid);
  if (chart.tallied_by.empty()) {
    for (const char* fold : {"min", "avg", "max"}) {
      for (const Series& series : prometheus.over(grid, fmt::format("{}({})", fold, query))) {
        json["band"][fold] = scaled(series.values, chart);
      }
    }
    return;
  }
  json["unit"] = "";
  json["tally"] = true;
  for (const Series& series : prometheus.over(grid, fmt::format("sum by ({}) ({})", chart.tallied_by, query))) {
    json["lines"].push_back(
        {{"name", "GPUs with " + series.label(std::string(chart.tallied_by))}, {"values", series.values}});
  }
}

// A job has one line, whichever of its nodes gathers it, in a colour that the key gives to no GPU.
std::string job_chart(const Prometheus& prometheus, const Scope& scope, const Chart& chart) {
  const Grid grid = scope.span.grid(360);
  Json json = {{"start", grid.start}, {"step", grid.step}, {"members", 1}, {"lines", Json::array()}};
  if (scope.job.empty()) return dump(json);
  const std::string pattern =
      fmt::format("max(avg_over_time({0}{{$cluster$job}}[$step]) or {0}{{$cluster$job}})", chart.query);
  for (const Series& series : prometheus.over(grid, fill_in(pattern, scope, grid))) {
    json["lines"].push_back(
        {{"name", "job " + scope.job}, {"colour", "ink"}, {"values", scaled(series.values, chart)}});
  }
  return dump(json);
}

}  // namespace

std::string chart(const Prometheus& prometheus, const Scope& asked, const std::string& name) {
  const Chart& chosen = find_chart(name);
  if (chosen.of == ChartOf::watched_job) return job_chart(prometheus, asked, chosen);
  const Scope scope = on_its_nodes(prometheus, asked);
  const bool nowhere = !scope.job.empty() && scope.nodes.empty();
  const auto members = nowhere ? std::vector<std::string>() : members_of(prometheus, scope, chosen.by_gpu());
  const Grid grid = scope.span.grid(members.size() > 256 ? 120 : 360);

  Json json = {{"start", grid.start}, {"step", grid.step}, {"members", members.size()}, {"lines", Json::array()}};
  if (members.size() > most_lines) {
    add_summary(json, prometheus, chosen, scope, grid);
  } else if (!members.empty()) {
    json["lines"] = lines_of(prometheus.over(grid, query_of(chosen, scope, grid)), members, chosen);
  }
  return dump(json);
}

std::string snapshot(const Prometheus& prometheus, const Scope& asked, const std::string& name) {
  const Chart& chosen = find_chart(name);
  if (chosen.of == ChartOf::watched_job) throw InputError(fmt::format("the chart '{}' is not of nodes", chosen.name));
  const Scope scope = on_its_nodes(prometheus, asked);
  Json nodes = Json::object();
  for (const Series& series : prometheus.at(scope.span.to, query_of(chosen, scope, {}))) {
    nodes[series.label("node")][series.label("gpu")] = scaled(series.values, chosen)[0];
  }
  return dump(nodes);
}

}  // namespace sanity::monitor
