// retest and resume: the way back into service.
#include <unistd.h>

#include <fmt/format.h>

#include "core/protocol/json.hpp"
#include "engine/administrator.hpp"
#include "engine/test_hold.hpp"
#include "report/summary.hpp"
#include "slurm/client.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/side_by_side.hpp"

namespace sanity::cli {
namespace {

constexpr std::size_t longest_note = 500;

struct ServiceOptions {
  std::vector<std::string> nodes;
  std::vector<std::string> checks;
  std::string wait;
  std::string reservation;
  std::string note;
  bool repaired = false;
  bool despite_wrong_result = false;
};

// On one line, and with no character that could steer a terminal.
std::string clean_note(std::string typed) {
  std::ranges::replace_if(typed, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, ' ');
  std::string note = join(split(typed, " "), " ");
  if (note.size() > longest_note) throw InputError(fmt::format("--note may have {} bytes at most.", longest_note));
  return note;
}

bool names_checks(const std::string& typed) {
  try {
    Request request;
    set_checks(request, typed);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

Verdict verdict_of(const engine::Retest& result) {
  return result.record.findings.empty() ? Verdict::inconclusive : overall(result.record.findings);
}

std::string outcome_of(const engine::Retest& result, engine::RetestGoal goal) {
  if (!result.refusal.empty())
    return fmt::format("not {}: {}", goal == engine::RetestGoal::test ? "tested" : "resumed", result.refusal);
  return result.record.resumed ? "resumed" : std::string(report::in_words(overall(result.record.findings)));
}

int exit_status_of(const std::map<std::string, engine::Retest>& results, engine::RetestGoal goal) {
  int status = exit_healthy;
  for (const auto& [node, result] : results) {
    const Verdict verdict = verdict_of(result);
    const bool stays_out = goal != engine::RetestGoal::test && !result.record.resumed;
    if (is_failure(verdict) || (stays_out && verdict != Verdict::inconclusive)) return exit_unhealthy;
    if (verdict == Verdict::inconclusive) status = exit_inconclusive;
  }
  return status;
}

int serve_nodes(const Config& config, const ServiceOptions& options, engine::RetestOrder order, bool json) {
  const engine::NodeArguments asked = engine::read_node_arguments(options.nodes, options.wait);
  if (asked.nodes.empty()) throw InputError("name a node, or several as in gpu[01-04].");
  if (geteuid() != 0) throw InputError("only root can test a node outside a job.");
  slurm::Client slurm(config);
  order.by = engine::administrator();
  order.reservation = trim(options.reservation);
  engine::require_reservation(slurm, order.reservation);

  std::map<std::string, engine::Retest> results;
  retest_side_by_side(slurm, config, order, asked, [&](const engine::Retest& result) {
    results[result.record.node] = result;
    if (json) return;
    Lines lines = report::tabulate(result.record.findings);
    lines.insert(lines.begin(), printable(result.record.node + ": " + outcome_of(result, order.goal), 500));
    // The terminal may be gone, which fmt would throw for, while other nodes are still being tested.
    std::puts(join(lines, "\n").c_str());
    std::fflush(stdout);
  });
  Json listed = Json::array();
  for (const std::string& node : asked.nodes) {
    const engine::Retest& result = results.at(node);
    listed.push_back({{"node", node},
                      {"verdict", verdict_of(result)},
                      {"resumed", result.record.resumed},
                      {"refusal", result.refusal},
                      {"findings", result.record.findings},
                      {"by", result.record.by},
                      {"comment", result.record.comment}});
  }
  if (json) fmt::print("{}", dump_report({{"nodes", listed}}));
  return exit_status_of(results, order.goal);
}

int retest_nodes(const Config& config, ServiceOptions options, bool json) {
  Request request;
  if (!options.checks.empty()) {
    // As in "n1 --checks burn memory".
    std::ranges::copy_if(options.nodes, std::back_inserter(options.checks), names_checks);
    std::erase_if(options.nodes, names_checks);
    set_checks(request, join(options.checks, ","));
  }
  return serve_nodes(config, options, {.more = request.checks}, json);
}

int resume_nodes(const Config& config, const ServiceOptions& options, bool json) {
  return serve_nodes(config, options,
                     {.goal = options.repaired ? engine::RetestGoal::resume_repaired : engine::RetestGoal::resume,
                      .note = clean_note(options.note),
                      .despite_wrong_result = options.despite_wrong_result},
                     json);
}

void add_service_options(CLI::App& command, ServiceOptions& options) {
  command.add_option("nodes", options.nodes, "Host lists, as in gpu[01-04] gpu17")->required();
  command.add_flag("--wait", options.wait,
                   "Queue for partners, and for the nodes' own jobs to end; --wait=2h sets a limit");
  command.add_option("--reservation", options.reservation, "Partners may come from this reservation too")
      ->type_name("NAME");
}

}  // namespace

void add_service_commands(CommandLine& line) {
  const auto options = std::make_shared<ServiceOptions>();
  CLI::App& retest =
      line.add({"retest", "Test nodes that run no job, drained ones too. Nothing is drained or resumed.",
                "0 every node passed; 1 a node failed; 3 none failed, but one could not be tested or was inconclusive",
                [&line, options] { return retest_nodes(line.config(), *options, line.json()); }});
  add_service_options(retest, *options);
  retest.add_option("--checks", options->checks, "More checks and presets, with commas")
      ->type_name("LIST")
      ->allow_extra_args(false);

  CLI::App& resume = line.add({"resume", "Retest nodes that the checks drained, and return those that pass to service.",
                               "0 every node was resumed; 1 a node was tested and stays drained; 3 otherwise, one was "
                               "refused without a test or was inconclusive",
                               [&line, options] { return resume_nodes(line.config(), *options, line.json()); }});
  add_service_options(resume, *options);
  auto* repaired =
      resume.add_flag("--repaired", options->repaired,
                      "Its hardware was changed: start new baselines, and clear a wrong result and a repeat offender");
  resume
      .add_flag("--despite-wrong-result", options->despite_wrong_result,
                "Return a node that gave a wrong result with no repair; this is recorded")
      ->excludes(repaired);
  resume.add_option("--note", options->note, "For the node's history, such as a ticket's number")->type_name("TEXT");
}

}  // namespace sanity::cli
