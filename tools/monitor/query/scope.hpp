// All that a person can choose, and the only way in which their text enters a query.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/monitor/query/prometheus.hpp"

namespace sanity::monitor {

// As typed.
struct Choice {
  std::string cluster;
  std::string nodes;
  std::string job;
  std::string last;
  std::string from;
  std::string to;
};

struct Scope {
  std::string cluster;             // empty where the metrics have no such label
  std::vector<std::string> nodes;  // empty for all
  std::string job;
  Span span;
};

// Throws InputError.
Scope parse_scope(const Choice& choice, std::int64_t now);

// The clusters that have metrics in the span, sorted.
std::vector<std::string> find_clusters(const Prometheus& prometheus, const Span& span);
// The nodes of the scope that have metrics in its span, in natural order. For a job, those that it ran on.
std::vector<std::string> find_nodes(const Prometheus& prometheus, const Scope& scope);
// Cuts the span down to the job's time. False if the job was not seen in it.
bool narrow_to_job(const Prometheus& prometheus, Scope& scope);

// n2 before n10.
bool naturally_before(const std::string& left, const std::string& right);

// A query with these filled in:
//   $scope   the label matchers of the cluster and the nodes
//   $cluster that of the cluster alone
//   $job     those of the job, each after a comma
//   $span    the span, as a duration
//   $step    the grid's step
//   $rate    the function for a counter's rate at that step, over $window
//   <NAME MATCHERS>   a gauge within the scope, averaged over each step
std::string fill_in(std::string_view pattern, const Scope& scope, const Grid& grid);
// Keeps only the job's GPUs, while they were the job's, if the scope has one.
std::string of_the_jobs_gpus(const std::string& query, const Scope& scope, const Grid& grid);
// Both, with one series for each GPU.
std::string fill_in_for_gpus(std::string_view pattern, const Scope& scope, const Grid& grid);

}  // namespace sanity::monitor
