// retest and resume: the way back into service.
#include <unistd.h>

#include <fmt/format.h>

#include "core/config/hostlist.hpp"
#include "core/protocol/json.hpp"
#include "engine/retest.hpp"
#include "report/summary.hpp"
#include "slurm/client.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {
namespace {

struct ServiceOptions {
  std::string nodes;
  std::vector<std::string> checks;
  bool repaired = false;
};

engine::Retest attempt(const Config& config, const std::string& node, const std::vector<std::string>& checks,
                       engine::RetestGoal goal) {
  try {
    slurm::Client slurm(config);
    return engine::retest(slurm, config, node, checks, goal);
  } catch (const slurm::Error& error) {
    return {{.node = node}, error.what()};
  }
}

std::string outcome_of(const engine::Retest& result, engine::RetestGoal goal) {
  if (!result.refusal.empty())
    return fmt::format("not {}: {}", goal == engine::RetestGoal::test ? "tested" : "resumed", result.refusal);
  return result.record.resumed ? "resumed" : std::string(report::in_words(overall(result.record.findings)));
}

int serve_nodes(const Config& config, const std::string& hostlist, const std::vector<std::string>& checks,
                engine::RetestGoal goal, bool json) {
  const auto nodes = expand_hostlist(hostlist);
  if (nodes.empty()) throw InputError("name a node, or several as in gpu[01-04].");
  if (geteuid() != 0) throw InputError("only root can test a node outside a job.");

  Json listed = Json::array();
  bool failed = false;
  bool unsettled = false;
  for (const std::string& node : nodes) {
    const engine::Retest result = attempt(config, node, checks, goal);
    const Findings& findings = result.record.findings;
    const Verdict verdict = findings.empty() ? Verdict::inconclusive : overall(findings);
    failed = failed || is_failure(verdict) ||
             (goal != engine::RetestGoal::test && !result.record.resumed && verdict != Verdict::inconclusive);
    unsettled = unsettled || verdict == Verdict::inconclusive;
    listed.push_back({{"node", node},
                      {"verdict", verdict},
                      {"resumed", result.record.resumed},
                      {"refusal", result.refusal},
                      {"findings", findings}});
    if (json) continue;
    fmt::print("{}\n", printable(node + ": " + outcome_of(result, goal), 500));
    for (const std::string& line : report::tabulate(findings)) fmt::print("{}\n", line);
    std::fflush(stdout);
  }
  if (json) fmt::print("{}", dump_report({{"nodes", listed}}));
  if (failed) return exit_unhealthy;
  return unsettled ? exit_inconclusive : exit_healthy;
}

int retest_nodes(const Config& config, const std::string& nodes, const std::vector<std::string>& checks, bool json) {
  Request request;
  if (!checks.empty()) set_checks(request, join(checks, ","));
  return serve_nodes(config, nodes, request.checks, engine::RetestGoal::test, json);
}

int resume_nodes(const Config& config, const std::string& nodes, bool repaired, bool json) {
  return serve_nodes(config, nodes, {}, repaired ? engine::RetestGoal::resume_repaired : engine::RetestGoal::resume,
                     json);
}

}  // namespace

void add_service_commands(CommandLine& line) {
  const auto options = std::make_shared<ServiceOptions>();
  CLI::App& retest = line.add({"retest", "Test nodes that run no job, drained ones too. Nothing is drained or resumed.",
                               "0 pass, warn or skipped; 1 slow or fault; 3 inconclusive", [&line, options] {
                                 return retest_nodes(line.config(), options->nodes, options->checks, line.json());
                               }});
  retest.add_option("nodes", options->nodes, "As in gpu[01-04]")->required();
  retest.add_option("--checks", options->checks, "More checks and presets, with commas")->type_name("LIST");
  CLI::App& resume = line.add({"resume", "Retest nodes that the checks drained, and return those that pass to service.",
                               "0 pass, warn or skipped; 1 slow or fault; 3 inconclusive", [&line, options] {
                                 return resume_nodes(line.config(), options->nodes, options->repaired, line.json());
                               }});
  resume.add_option("nodes", options->nodes, "As in gpu[01-04]")->required();
  resume.add_flag("--repaired", options->repaired, "Start new baselines, and clear a repeat offender");
}

}  // namespace sanity::cli
