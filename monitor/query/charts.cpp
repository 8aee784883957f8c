#include "monitor/query/charts.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "core/json.hpp"
#include "monitor/query/views.hpp"

namespace sanity::monitor {
namespace {

// More lines than this cannot be told apart.
constexpr int most_lines = 16;

const Chart& find_chart(const std::string& name) {
  const auto* found = std::ranges::find(charts, name, &Chart::name);
  if (found == charts.end()) throw InputError(fmt::format("there is no chart named '{}'", printable(name, 40)));
  return *found;
}

std::string query_of(const Chart& chart, const Scope& scope, const Grid& grid) {
  return (chart.by_gpu ? fill_in_for_gpus : fill_in)(chart.query, scope, grid);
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

}  // namespace

std::string chart(const Prometheus& prometheus, const Scope& asked, const std::string& name) {
  const Chart& chosen = find_chart(name);
  const Scope scope = on_its_nodes(prometheus, asked);
  // Counting what there is costs far less than the chart's own query.
  const char* census = "last_over_time(sanity_monitor_info{$scope}[$span])";
  if (chosen.by_gpu) {
    census = scope.job.empty() ? "last_over_time(sanity_gpu_up{$scope}[$span])"
                               : "last_over_time(sanity_gpu_job_info{$scope$job}[$span])";
  }
  const auto count = prometheus.at(scope.span.to, fmt::format("count({})", fill_in(census, scope, {})));
  const double members = count.empty() || (!scope.job.empty() && scope.nodes.empty()) ? 0 : count[0].values[0];
  const Grid grid = scope.span.grid(members > 1024 ? 120 : 360);
  const std::string query = query_of(chosen, scope, grid);

  Json json = {{"start", grid.start}, {"step", grid.step}, {"members", members}, {"lines", Json::array()}};
  if (members > most_lines) {
    for (const char* fold : {"min", "avg", "max"}) {
      for (const Series& series : prometheus.over(grid, fmt::format("{}({})", fold, query))) {
        json["band"][fold] = scaled(series.values, chosen);
      }
    }
  } else if (members > 0) {
    std::vector<std::pair<std::string, Values>> lines;
    for (const Series& series : prometheus.over(grid, query)) {
      lines.emplace_back(series.label("node") + (chosen.by_gpu ? " gpu" + series.label("gpu") : ""), series.values);
    }
    std::ranges::sort(lines, naturally_before, &std::pair<std::string, Values>::first);
    for (const auto& [line, values] : lines)
      json["lines"].push_back({{"name", line}, {"values", scaled(values, chosen)}});
  }
  return dump(json);
}

std::string snapshot(const Prometheus& prometheus, const Scope& asked, const std::string& name) {
  const Chart& chosen = find_chart(name);
  const Scope scope = on_its_nodes(prometheus, asked);
  Json nodes = Json::object();
  for (const Series& series : prometheus.at(scope.span.to, query_of(chosen, scope, {}))) {
    nodes[series.label("node")][series.label("gpu")] = scaled(series.values, chosen)[0];
  }
  return dump(nodes);
}

}  // namespace sanity::monitor
