#include "prolog/gate.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/decision.hpp"
#include "prolog/crew.hpp"
#include "report/summary.hpp"

namespace sanity {
namespace {

void print_summary(const Findings& findings, double seconds, const Occasion& occasion) {
  const Verdict verdict = overall(findings);
  const std::size_t nodes = occasion.job.nodes.size();
  fmt::print(stderr, "sanity-check: {} in {:.1f} s on {} node{}\n", in_words(verdict), seconds, nodes,
             nodes == 1 ? "" : "s");
  for (const std::string& line : summarize(findings)) fmt::print(stderr, "{}\n", line);
  for (const std::string& note : occasion.plan.notes) fmt::print(stderr, "  {}\n", note);
  if (occasion.config.file.empty()) {
    fmt::print(stderr, "  The site has no sanity-check.conf, so the checks only observe.\n");
  }
}

}  // namespace

GateResult run_gate(const Occasion& occasion) {
  const auto& [config, job, plan, again] = occasion;
  const auto start = Clock::now();
  double prolog_seconds = 0;
  Measurements measurements;
  bool timed_out = false;
  try {
    Crew crew(config, job, Stage::gate, {.deadline = start + plan.timeout});
    const Replies survey =
        crew.ask({.task = again ? Task::measure : Task::survey, .checks = plan.node_checks, .settings = plan.settings});
    for (const auto& [node, reply] : survey) prolog_seconds = std::max(prolog_seconds, reply.prolog_seconds);
    measurements = measurements_in(survey);
    if (!plan.collectives.empty()) {
      const Team all{.size = static_cast<int>(job.nodes.size()), .mpi = job.nodes.size() > 1, .members = job.nodes};
      const Replies together =
          crew.ask({.task = Task::collect, .checks = plan.collectives, .settings = plan.settings, .teams = {all}});
      std::ranges::move(measurements_in(together), std::back_inserter(measurements));
    }
  } catch (const OutOfTime&) {
    timed_out = true;
  }

  const double seconds = prolog_seconds + seconds_since(start);
  GateResult result{judge(measurements, config.thresholds), timed_out};
  if (timed_out) result.findings.push_back(out_of_time(plan));
  print_summary(result.findings, seconds, occasion);
  return result;
}

bool halts_without_root(const GateResult& result, const Plan& plan) {
  return decide(result.findings, plan, {}).fate != Fate::ran;
}

}  // namespace sanity
