#include "core/judge/job_failure.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/process.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/model/wording.hpp"
#include "core/protocol/plugin.hpp"

namespace sanity::inline core {
namespace {

constexpr const char* submit_again = "Unless Slurm has requeued it, submit it again, from its last checkpoint.";

struct FirstFailure {
  std::string node;
  TaskFailure task;
};

// An earlier step's failure did not stop the script. A step whose tasks were only killed may be a helper that it ended.
std::optional<FirstFailure> first_to_fail(const FailureEvidence& evidence) {
  std::vector<FirstFailure> all;
  for (const auto& [node, aftermath] : evidence.nodes) {
    for (const TaskFailure& task : aftermath.failures) {
      const bool by_us =
          evidence.leftover_steps.contains(task.step) && task.milliseconds >= evidence.ended_milliseconds;
      if (!by_us) all.push_back({node, task});
    }
  }
  if (all.empty()) return {};
  const auto weight = [](const FirstFailure& one) { return std::pair(is_own_failure(one.task.status), one.task.step); };
  const std::uint32_t step = std::ranges::max(all, {}, weight).task.step;
  std::erase_if(all, [&](const FirstFailure& one) { return one.task.step != step; });
  return std::ranges::min(all, {}, [](const FirstFailure& one) { return one.task.milliseconds; });
}

std::string describe_end(const FailureEvidence& evidence) {
  const auto first = first_to_fail(evidence);
  if (!first) return fmt::format("the {} {}", evidence.batch ? "script" : "command", describe_status(evidence.status));
  return fmt::format("rank {} of step {}, on {}, was the first to fail: it {}", first->task.rank, first->task.step,
                     first->node, describe_status(first->task.status));
}

// Signals that a process brings on itself. A shell passes one on as a status of 128 more.
bool is_crash(int status) {
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  return signal == SIGSEGV || signal == SIGABRT || signal == SIGFPE || signal == SIGILL;
}

struct Clearance {
  bool whole = false;  // the hardware passed all that the job asked for
  std::string words;
};

Clearance clearance_of(const FailureEvidence& evidence) {
  const Findings& findings = evidence.findings;
  const auto worst = std::ranges::max_element(findings, {}, weight_of);
  if (worst != findings.end() && is_failure(worst->verdict))
    return {false, "a check failed in a way that ends no job: " + headline_with_node(*worst)};
  if (worst != findings.end() && worst->verdict == Verdict::inconclusive)
    return {false, "the hardware could not be cleared: " + headline_with_node(*worst)};
  if (evidence.recheck == Recheck::left_to_other_tasks)
    return {false, "the active checks were not repeated, since they just were for other failed tasks of this array"};
  if (overall(findings) == Verdict::skipped) return {false, "no check of the hardware was run"};
  if (evidence.recheck == Recheck::none_asked)
    return {true, "the hardware passed the passive checks, and the job has no others"};
  return {true, "the hardware passed every check"};
}

std::optional<JobVerdict> blame_lost_nodes(const FailureEvidence& evidence) {
  if (evidence.lost.empty()) return {};
  JobVerdict verdict{.cause = JobCause::node_failure, .advice = submit_again};
  for (const auto& [node, what] : evidence.lost) verdict.nodes.push_back(node);
  verdict.evidence = fmt::format("{} {}", verdict.nodes.front(), evidence.lost.begin()->second);
  if (verdict.nodes.size() > 1) verdict.evidence += fmt::format(", +{} more", verdict.nodes.size() - 1);
  return verdict;
}

std::optional<JobVerdict> blame_hardware(const FailureEvidence& evidence) {
  Findings causes;
  std::ranges::copy_if(evidence.findings, std::back_inserter(causes), is_hardware_cause);
  if (causes.empty()) return {};
  std::ranges::stable_sort(causes, std::greater(),
                           [](const Finding& f) { return std::pair(!f.node.empty(), weight_of(f)); });
  const Finding& worst = causes.front();
  // Where one node is named, the pairs that it took part in add nothing.
  std::set<std::string> nodes(worst.suspects.begin(), worst.suspects.end());
  for (const Finding& cause : causes) {
    if (!cause.node.empty()) nodes.insert(cause.node);
  }
  JobVerdict verdict{JobCause::hardware, {nodes.begin(), nodes.end()}, worst.device, headline_with_node(worst)};
  if (causes.size() > 1) verdict.evidence += fmt::format(", +{} more", causes.size() - 1);
  verdict.advice = "Submit it again, from its last checkpoint.";
  if (worst.reason == Reason::wrong_result)
    verdict.advice = "Results since the job's start may be wrong. Check its checkpoints before you resume from one.";
  return verdict;
}

JobVerdict blame_stall(const Stall& stall, const Clearance& clearance) {
  const bool is_certain = stall.kind == HangKind::mismatch;
  if (!is_certain && (!clearance.whole || !is_programs_fault(stall.kind))) {
    return {JobCause::unknown, stall.nodes, "", clearance.words + "; the job hung: " + stall.evidence,
            "The checks can miss a fault that comes and goes. If it hangs again, tell the administrators."};
  }
  return {JobCause::program, stall.nodes, "", (is_certain ? "" : "it hung: ") + stall.evidence + "; " + clearance.words,
          is_certain
              ? "Every rank must call the same collectives in the same order. Results from there on may be wrong."
              : "The job's output shows where it hung. If that was only a long pause, as for a checkpoint, raise "
                "--sanity-check-stall."};
}

std::optional<JobVerdict> blame_program(const FailureEvidence& evidence, const Clearance& clearance) {
  const auto with_clearance = [&](const std::string& what) { return what + "; " + clearance.words; };
  for (const auto& [node, aftermath] : evidence.nodes) {
    if (aftermath.oom_kills == 0) continue;
    const std::string what = fmt::format("it ran out of memory on {}, where the kernel killed {} of its processes",
                                         node, aftermath.oom_kills);
    return {{JobCause::program, {node}, "", with_clearance(what), "Ask for more with --mem, or use less."}};
  }
  const auto xid = std::ranges::find(evidence.findings, Cause::application, &Finding::cause);
  if (xid != evidence.findings.end()) {
    return {{JobCause::program,
             {xid->node},
             xid->device,
             with_clearance(headline_with_node(*xid)),
             "Find the CUDA kernel at fault, as with compute-sanitizer. Other nodes will not help."}};
  }
  // We ended the script and its steps, so their statuses say nothing.
  if (evidence.stall.kind != HangKind::none) return blame_stall(evidence.stall, clearance);
  // A rank fails just the same when its hardware does, so its status counts only where that has been ruled out.
  if (!clearance.whole) return {};
  const auto first = first_to_fail(evidence);
  if (first ? !is_own_failure(first->task.status) : !is_crash(evidence.status)) return {};
  JobVerdict verdict{.cause = JobCause::program,
                     .evidence = with_clearance(describe_end(evidence)),
                     .advice = "Read the first error in the job's output. Later errors often just follow from it."};
  if (first) verdict.nodes = {first->node};
  return verdict;
}

JobVerdict weigh_evidence(const FailureEvidence& evidence) {
  if (const auto verdict = blame_lost_nodes(evidence)) return *verdict;
  if (evidence.preempted) {
    return {.cause = JobCause::preemption,
            .evidence = "Slurm gave its nodes to another job",
            .advice = "Nothing is wrong with the job or its nodes. Unless Slurm has requeued it, submit it again."};
  }
  if (const auto verdict = blame_hardware(evidence)) return *verdict;
  const Clearance clearance = clearance_of(evidence);
  if (const auto verdict = blame_program(evidence, clearance)) return *verdict;
  return {.cause = JobCause::unknown,
          .evidence = clearance.words + "; " + describe_end(evidence),
          .advice = clearance.whole
                        ? "Look for an error in the job's output. The checks can miss a fault that comes and goes."
                        : "Look for an error in the job's output. If there is none, tell the administrators."};
}

}  // namespace

bool is_hardware_cause(const Finding& finding) {
  if (finding.by_user || finding.reason == Reason::not_ready || finding.check.empty()) return false;
  // A passive check also tells of other jobs' devices, and of what was there before.
  if (find_check(finding.check).kind == CheckKind::passive) return finding.cause == Cause::hardware;
  return finding.verdict == Verdict::fault;
}

JobVerdict judge_failure(const FailureEvidence& evidence) {
  JobVerdict verdict = weigh_evidence(evidence);
  verdict.evidence = printable(verdict.evidence, 400);
  return verdict;
}

Finding lost_node(const std::string& node, const std::string& what) {
  return {.check = "host",
          .node = node,
          .verdict = Verdict::fault,
          .reason = Reason::unhealthy,
          .detail = what,
          .cause = Cause::hardware};
}

}  // namespace sanity::inline core
