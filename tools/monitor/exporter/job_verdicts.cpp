#include "tools/monitor/exporter/job_verdicts.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/config/hostlist.hpp"

namespace sanity::monitor {
namespace {

constexpr std::int64_t verdict_shown_seconds = 300;
constexpr std::size_t most_verdicts_shown = 32;
constexpr std::size_t most_nodes_named = 4;

}  // namespace

void JobVerdicts::take(const Record& postmortem) {
  Given& given = recent_[{postmortem.job, postmortem.restart}];
  if (postmortem.verdict.cause <= given.verdict.cause) return;
  given = {postmortem.verdict, postmortem.time + std::llround(postmortem.seconds)};
  if (given.time >= since_) ++counts_[given.verdict.cause];
}

void JobVerdicts::add_to(Metrics& metrics, std::int64_t now) {
  // All causes, since a counter that is born at 1 shows no increase.
  for (std::size_t index = 1; index < names(JobCause()).size(); ++index) {
    const auto cause = static_cast<JobCause>(index);
    metrics.add({"sanity_job_verdicts_total", "Verdicts on failed jobs, by their cause."}, counts_[cause],
                {{"cause", std::string(name_of(cause))}});
  }
  std::erase_if(recent_, [&](const auto& entry) { return entry.second.time < now - verdict_shown_seconds; });
  // An array of buggy tasks must not crowd out a fault.
  while (recent_.size() > most_verdicts_shown) {
    recent_.erase(std::ranges::min_element(
        recent_, {}, [](const auto& entry) { return std::pair(entry.second.verdict.cause, entry.second.time); }));
  }
  for (const auto& [attempt, given] : recent_) {
    const JobVerdict& verdict = given.verdict;
    const auto show = [time = given.time, &verdict, &metrics, which = attempt](Labels labels) {
      labels.insert(labels.end(), {{"slurm_job", std::to_string(which.first)},
                                   {"restart", std::to_string(which.second)},
                                   {"cause", std::string(name_of(verdict.cause))},
                                   {"nodes", compress_hostlist(verdict.nodes)},
                                   {"evidence", verdict.evidence},
                                   {"advice", verdict.advice}});
      metrics.add({"sanity_job_verdict_timestamp_seconds", "When each verdict of the last 5 minutes was given."},
                  static_cast<double>(time), std::move(labels));
    };
    // Whoever looks at a bad node should see it, wherever the postmortem ran.
    const std::set<std::string> nodes(verdict.nodes.begin(), verdict.nodes.end());
    if (is_hardware(verdict.cause) && !nodes.empty() && nodes.size() <= most_nodes_named) {
      for (const std::string& node : nodes) show({{"node", node}});
    } else {
      show({});
    }
  }
}

}  // namespace sanity::monitor
