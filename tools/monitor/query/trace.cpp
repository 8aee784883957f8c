#include "tools/monitor/query/trace.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <future>

#include "tools/monitor/query/queries.hpp"

namespace sanity::monitor {
namespace {

// So that no answer of Prometheus's grows with the cluster.
constexpr std::size_t nodes_per_query = 64;
// Prometheus gives a query one core, and answers 20 at once.
constexpr std::size_t queries_at_once = 4;

// In the order of Signal. The last two are by node.
constexpr std::array<std::string_view, signal_count> signal_queries = {
    queries::utilisation, queries::sm_activity, queries::tensor_activity, queries::celsius,
    "<sanity_gpu_sm_clock_hertz> / 1e6", R"(<sanity_gpu_clock_event reason=~"sw_thermal|hw_thermal">)",
    "<sanity_gpu_power_watts> / <sanity_gpu_power_limit_watts>", queries::memory,
    // The label keeps both, for the greater to be taken: what goes to other nodes leaves the NVLinks idle.
    R"(label_replace($rate(sanity_gpu_nvlink_bytes_total{$scope}[$window]), "link", "nvlink", "", "")
         or <sanity_gpu_pcie_bytes_per_second>)",
    queries::cpu, "count by (node) (group by (node, gpu) (<sanity_gpu_job_info>)) / count by (node) (<sanity_gpu_up>)"};

using GpuName = std::pair<std::string, std::string>;

Signals cut(const Signals& whole, std::size_t begin, std::size_t end) {
  Signals part;
  for (std::size_t signal = 0; signal < signal_count; ++signal) {
    const Values& values = whole.at(signal);
    part.at(signal) = values.empty() ? Values(end - begin, NAN) : Values(&values[begin], values.data() + end);
  }
  return part;
}

// A missed scrape does not end a job's stay.
std::vector<std::string> tenants(const std::vector<Series>& jobs, std::size_t count) {
  constexpr std::size_t longest_gap = 3;
  std::vector<std::string> tenant(count);
  for (const Series& job : jobs) {
    const std::string id = job.label("slurm_job");
    for (std::size_t index = 0, next = count; index < count; ++index) {
      if (std::isnan(job.values[index])) continue;
      const std::size_t begin = next <= index && index - next <= longest_gap ? next : index;
      next = index + 1;
      std::fill(&tenant[begin], tenant.data() + next, id);
    }
  }
  return tenant;
}

std::map<GpuName, Signals> fetch_gpus(const Prometheus& prometheus, const Scope& scope, const Grid& grid) {
  std::map<GpuName, Signals> gpus;
  // A lost GPU has no signal, and must not drop out of sight.
  for (const Series& lost : prometheus.at(scope.span.to, fill_in("sanity_gpu_up{$scope} == 0", scope, {}))) {
    gpus.try_emplace({lost.label("node"), lost.label("gpu")});
  }
  for (std::size_t signal = 0; signal < signal_count; ++signal) {
    const bool by_node = static_cast<Signal>(signal) >= Signal::cpu;
    const auto fill = by_node ? fill_in : fill_in_for_gpus;
    for (Series& series : prometheus.over(grid, fill(signal_queries.at(signal), scope, grid))) {
      const GpuName name{series.label("node"), series.label("gpu")};
      if (!by_node) gpus.try_emplace(name);
      for (auto gpu = gpus.lower_bound(name); gpu != gpus.end() && gpu->first.first == name.first; ++gpu) {
        if (by_node || gpu->first == name) gpu->second.at(signal) = series.values;
      }
    }
  }
  return gpus;
}

std::vector<Trace> fetch_batch(const Prometheus& prometheus, const Scope& scope, const Grid& grid) {
  Scope of_any_job = scope;
  of_any_job.job.clear();
  auto gpus = fetch_gpus(prometheus, of_any_job, grid);
  std::map<GpuName, std::vector<Series>> jobs;
  for (Series& job : prometheus.over(grid, fill_in("<sanity_gpu_job_info>", scope, grid))) {
    if (!scope.job.empty() && job.label("slurm_job") != scope.job) continue;
    const GpuName name{job.label("node"), job.label("gpu")};
    jobs[name].push_back(std::move(job));
    gpus.try_emplace(name);  // its driver may hang
  }
  std::vector<Trace> traces;
  for (const auto& [name, whole] : gpus) {
    const auto tenant = tenants(jobs[name], grid.count);
    for (std::size_t begin = 0, end = 0; begin < grid.count; begin = end) {
      while (end < grid.count && tenant[end] == tenant[begin]) ++end;
      if (!scope.job.empty() && tenant[begin] != scope.job) continue;
      traces.push_back(
          {name.first, name.second, tenant[begin], {grid.time(begin), grid.step, end - begin}, cut(whole, begin, end)});
    }
  }
  return traces;
}

}  // namespace

std::vector<Trace> fetch_traces(const Prometheus& prometheus, const Scope& scope, const Grid& grid) {
  std::vector<Trace> traces;
  std::deque<std::future<std::vector<Trace>>> pending;
  const auto take_oldest = [&] {
    std::ranges::move(pending.front().get(), std::back_inserter(traces));
    pending.pop_front();
  };
  Scope batch = scope;
  for (std::size_t first = 0; first < scope.nodes.size(); first += nodes_per_query) {
    batch.nodes.assign(&scope.nodes[first], scope.nodes.data() + std::min(first + nodes_per_query, scope.nodes.size()));
    if (pending.size() == queries_at_once) take_oldest();
    pending.push_back(std::async(std::launch::async, fetch_batch, std::cref(prometheus), batch, grid));
  }
  while (!pending.empty()) take_oldest();
  return traces;
}

}  // namespace sanity::monitor
