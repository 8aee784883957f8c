// A test's fixture: four nodes of 8 GPUs, and a period of 30 days in which nothing has happened yet.
#pragma once

#include <gmock/gmock.h>

#include "report/stats/stats.hpp"

namespace sanity::report::stats {

class StatsOfAMonth : public testing::Test {
 protected:
  static constexpr std::int64_t hour = 3600;
  static constexpr std::int64_t day = 24 * hour;
  static constexpr std::int64_t start = 20'000 * day;
  static constexpr std::int64_t now = start + 30 * day;

  StatsOfAMonth() {
    sources.history.readable = true;
    sources.history.checks.first = start - day;
    sources.states.emplace();
    for (const char* node : {"n1", "n2", "n3", "n4"}) {
      (*sources.states)[node] = {};
      sources.gpus[node] = 8;
    }
  }

  // They must be filed in their order.
  store::NodeIncident& file(store::IncidentKind kind, const std::string& node, std::int64_t time,
                            const std::string& check = "gemm", Reason reason = Reason::slow) {
    store::NodeIncident incident{.kind = kind, .node = node, .time = time, .checks = {check}};
    if (kind <= store::IncidentKind::drained && kind != store::IncidentKind::crashed)
      incident.findings = {{.check = check, .node = node, .verdict = Verdict::fault, .reason = reason}};
    return sources.history.incidents[node].emplace_back(incident);
  }

  void add_event(const std::string& node, slurm::NodeEvent event) {
    if (!sources.accounting.events) sources.accounting.events.emplace();
    (*sources.accounting.events)[node].push_back(std::move(event));
  }

  void add_try(std::uint32_t job, slurm::TryEnd how, std::int64_t from, std::int64_t seconds, int nodes,
               const std::string& comment = "") {
    if (!sources.accounting.tries) sources.accounting.tries.emplace();
    sources.accounting.tries->push_back(
        {job, how, from, how == slurm::TryEnd::running ? 0 : from + seconds, seconds, nodes, 8 * nodes, comment});
  }

  StatsReport report() const { return make_stats(sources, request); }

  StatsSources sources;
  StatsRequest request{start, now};
};

}  // namespace sanity::report::stats
