#include "tools/monitor/query/scope.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>

#include <fmt/format.h>

#include "base/dates.hpp"
#include "core/config/hostlist.hpp"
#include "core/protocol/json.hpp"

namespace sanity::monitor {
namespace {

constexpr std::int64_t longest_span = 92L * 86'400;
constexpr std::size_t most_named_nodes = 10'000;
constexpr std::int64_t longest_scrape_interval = 60;

std::int64_t parse_time(const std::string& what, const std::string& typed) {
  if (const auto time = read_date(typed)) return *time;
  throw InputError(fmt::format("'{}' is no time for {}: write 2026-03-01T14:30, or seconds since 1970",
                               printable(trim(typed), 40), what));
}

Span parse_span(const Choice& choice, std::int64_t now) {
  if (!choice.from.empty() && !choice.last.empty()) throw InputError("give 'from' or 'last', not both");
  const std::int64_t to = choice.to.empty() ? now : std::min(now, parse_time("'to'", choice.to));
  const Span span{choice.from.empty() ? to - parse_duration(choice.last.empty() ? "6h" : choice.last).count()
                                      : parse_time("'from'", choice.from),
                  to};
  if (span.seconds() <= 0) throw InputError("the range must begin before it ends, and in the past");
  if (span.seconds() > longest_span) throw InputError("the range may be at most 92 days");
  return span;
}

// PromQL's strings are written as JSON's are.
std::string promql_string(const std::string& text) {
  return dump(Json(text));
}

std::string matchers_of(const Scope& scope) {
  std::string names;
  for (const std::string& node : scope.nodes) {
    if (!names.empty()) names += '|';
    for (const char letter : node) names += letter == '.' ? "\\." : std::string(1, letter);
  }
  return fmt::format("cluster={},{}", promql_string(scope.cluster),
                     names.empty() ? R"(node!="")" : "node=~" + promql_string(names));
}

std::vector<std::string> label_values(const std::vector<Series>& found, const std::string& name) {
  std::vector<std::string> values;
  values.reserve(found.size());
  for (const Series& series : found) values.push_back(series.label(name));
  std::ranges::sort(values, naturally_before);
  return values;
}

}  // namespace

bool naturally_before(const std::string& left, const std::string& right) {
  return strverscmp(left.c_str(), right.c_str()) < 0;
}

Scope parse_scope(const Choice& choice, std::int64_t now) {
  if (choice.cluster.size() > 200) throw InputError("a cluster's name may have at most 200 bytes");
  Scope scope{.cluster = std::string(trim(choice.cluster)), .span = parse_span(choice, now)};
  try {
    scope.nodes = expand_hostlist(join(split(choice.nodes, ", \t\r\n"), ","));
  } catch (const InputError& error) {
    throw InputError(fmt::format("'{}' names no nodes: {}", printable(choice.nodes, 60), error.what()));
  }
  if (scope.nodes.size() > most_named_nodes) throw InputError("at most 10000 nodes can be named");
  for (const std::string& node : scope.nodes) {
    if (!std::ranges::all_of(node,
                             [](unsigned char c) { return std::isalnum(c) || c == '-' || c == '_' || c == '.'; })) {
      throw InputError(fmt::format("'{}' is not a node's name; write them as in gpu[01-04]", printable(node, 60)));
    }
  }
  if (trim(choice.job).empty()) return scope;
  try {
    scope.job = std::to_string(parse_integer(choice.job, 1, UINT32_MAX));
  } catch (const InputError&) {
    throw InputError(fmt::format("'{}' is not a job's id; for a task of an array, give the task's own SLURM_JOB_ID",
                                 printable(choice.job, 40)));
  }
  return scope;
}

std::string fill_in(std::string_view pattern, const Scope& scope, const Grid& grid) {
  const auto words = std::to_array<std::pair<std::string_view, std::string>>({
      {"$scope", matchers_of(scope)},
      {"$cluster", "cluster=" + promql_string(scope.cluster)},
      {"$job", scope.job.empty() ? "" : ",slurm_job=" + promql_string(scope.job)},
      {"$span", fmt::format("{}s", scope.span.seconds())},
      {"$step", fmt::format("{}s", grid.step)},
      {"$rate", grid.step < longest_scrape_interval ? "irate" : "rate"},
      {"$window", fmt::format("{}s", std::max(grid.step, longest_scrape_interval * 5 / 2))},
  });
  std::string query;
  while (!pattern.empty()) {
    const auto* word = std::ranges::find_if(words, [&](const auto& each) { return pattern.starts_with(each.first); });
    std::size_t used = 1;
    if (word != words.end()) {
      query += word->second;
      used = word->first.size();
    } else if (pattern.starts_with("<sanity_")) {
      used = pattern.find('>') + 1;
      const auto parts = split(pattern.substr(1, used - 2), " ");
      const std::string gauge = fmt::format("{}{{{},{}}}", parts[0], words[0].second, parts.size() > 1 ? parts[1] : "");
      // A shorter step may hold no scrape at all.
      query += grid.step < longest_scrape_interval ? gauge : fmt::format("avg_over_time({}[{}s])", gauge, grid.step);
    } else {
      query += pattern.front();
    }
    pattern.remove_prefix(used);
  }
  return query;
}

std::string of_the_jobs_gpus(const std::string& query, const Scope& scope, const Grid& grid) {
  if (scope.job.empty()) return query;
  return fmt::format("(({}) and on (node, gpu) {})", query,
                     fill_in(fmt::format("<sanity_gpu_job_info slurm_job=\"{}\">", scope.job), scope, grid));
}

std::string fill_in_for_gpus(std::string_view pattern, const Scope& scope, const Grid& grid) {
  // A GPU has several series when its exporter has moved, or is scraped twice.
  return of_the_jobs_gpus(fmt::format("max by (node, gpu) ({})", fill_in(pattern, scope, grid)), scope, grid);
}

std::vector<std::string> find_clusters(const Prometheus& prometheus, const Span& span) {
  const auto query = fill_in("group by (cluster) (last_over_time(sanity_monitor_info[$span]))", {.span = span}, {});
  return label_values(prometheus.at(span.to, query), "cluster");
}

std::vector<std::string> find_nodes(const Prometheus& prometheus, const Scope& scope) {
  // A job that its prolog ended never had a step. The fleet's exporter may run on a host that is no node.
  const char* pattern =
      scope.job.empty() ? R"(group by (node) (last_over_time(sanity_monitor_source_up{$scope,source!="fleet"}[$span]))
               or group by (node) (sanity_slurm_node_info{$scope}))"
                        : R"(group by (node) (last_over_time(sanity_node_job_info{$scope$job}[$span]))
               or group by (node) (last_over_time(sanity_stage_start_timestamp_seconds{$scope$job}[$span]))
               or group by (node) (last_over_time(sanity_job_verdict_timestamp_seconds{$scope$job}[$span])))";
  return label_values(prometheus.at(scope.span.to, fill_in(pattern, scope, {})), "node");
}

bool narrow_to_job(const Prometheus& prometheus, Scope& scope) {
  // Twice, since a step of a span of weeks is longer than many jobs.
  for (int pass = 0; pass < 2; ++pass) {
    const Grid grid = scope.span.grid(500);
    const auto found =
        prometheus.over(grid, fill_in("group(last_over_time(sanity_node_job_info{$scope$job}[$step]))", scope, grid));
    if (found.empty()) return pass > 0;
    const Values& seen = found.front().values;
    const auto is_seen = [](double value) { return !std::isnan(value); };
    const auto first = std::ranges::find_if(seen, is_seen) - seen.begin();
    const auto last = seen.rend() - std::ranges::find_if(seen.rbegin(), seen.rend(), is_seen) - 1;
    scope.span = {std::max(scope.span.from, grid.time(first) - 2 * grid.step), grid.time(last)};
  }
  return true;
}

}  // namespace sanity::monitor
