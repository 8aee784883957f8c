#include "engine/root_side.hpp"

#include <fmt/format.h>

#include "core/policy/claims.hpp"
#include "core/policy/suspects.hpp"
#include "engine/confirm.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "report/job_report.hpp"
#include "store/job_folder.hpp"

namespace sanity::engine {
namespace {

Lines earlier_tries(const Job& job) {
  Lines lines;
  for (const RestartEntry& entry : job.restart_log.entries) {
    if (entry.restart < job.restart)
      lines.push_back("sanity-check: " + report::describe_try(entry.restart, entry.action, entry.reason));
  }
  constexpr std::ptrdiff_t most = 10;
  if (std::ssize(lines) > most) lines.erase(lines.begin(), lines.end() - most);
  return lines;
}

// With no gate, this is all that the owner hears of the site's checks.
Lines prolog_warnings(const Record& record) {
  if (overall(record.findings) <= Verdict::pass) return {};
  Lines lines = report::summarize(record.findings);
  for (const std::string& note : record.notes) lines.push_back("  " + note);
  lines.insert(lines.begin(),
               fmt::format("sanity-check: {} on {}", report::in_words(overall(record.findings)), record.node));
  return lines;
}

Record record_of(const JobContext& context, Stage stage) {
  return {.job = context.job.id,
          .restart = context.job.restart,
          .stage = stage,
          .node = context.job.nodes.at(0),
          .time = std::time(nullptr),
          .user = context.job.user};
}

Lines describe_confirmation(const Record& record, Verdict verdict, const Message& accusation, bool failed) {
  Lines lines = report::summarize(record.findings);
  lines.insert(lines.begin(), fmt::format("sanity-check: root repeated the checks in {:.1f} s: {}", record.seconds,
                                          report::in_words(verdict)));
  if (failed) return lines;
  if (verdict == Verdict::inconclusive) {
    lines.emplace_back("  The job runs, although its nodes could not be proved healthy.");
  } else if (is_failure(overall(accusation.findings))) {
    lines.emplace_back(
        "  The failure did not come back, so the job runs. Tell the administrators if you see it again.");
  }
  return lines;
}

class RootSide {
 public:
  RootSide(slurm::Scheduler& slurm, const Config& config, WaitingStep& step)
      : slurm_(slurm), config_(config), step_(step) {}

  MessageKind hold_script(const StageArguments& arguments, int restart) {
    if (restart == 0 && !any_partition_has_gate(config_, arguments)) {
      print(prolog_warnings(prolog_of(arguments.job)));
      return MessageKind::run;
    }
    const auto components = slurm_.components(arguments.job);
    print(earlier_tries(components.front()));
    for (const Job& component : components) {
      JobContext context = context_of(config_, component, arguments);
      if (!context.plan.has_gate()) {
        print(prolog_warnings(prolog_of(component.id)));
        continue;
      }
      step_.tell({.kind = MessageKind::gate, .job = component.id});
      if (follow_gate(context, step_.hear()) == MessageKind::halt) return MessageKind::halt;
    }
    return MessageKind::run;
  }

  // The owner can start such a step at any time, and say that the job has only just begun.
  MessageKind hold_command(StageArguments arguments, const Message& account) {
    const Job job = slurm_.job(arguments.job);
    const Measurements measured = prolog_of(job.id).measurements;
    const auto is_new = [&](const std::string& check) {
      return std::ranges::count(measured, check, &Measurement::check) == 0;
    };
    arguments.again = arguments.again || job.batch ||
                      std::ranges::any_of(context_of(config_, job, arguments).plan.node_checks, is_new);
    JobContext context = context_of(config_, job, arguments);
    return follow_gate(context, account);
  }

 private:
  Record prolog_of(std::uint32_t job) const {
    return store::JobFolder(job, config_.run_dir).prolog_record().value_or(Record());
  }

  void print(const Lines& lines) {
    if (!lines.empty()) step_.tell({.kind = MessageKind::print, .lines = lines});
  }

  MessageKind follow_gate(JobContext& context, Message account) {
    Record gate = record_of(context, Stage::gate);
    gate.seconds = seconds_since(start_);
    gate.findings = account.findings = as_claims(std::move(account.findings), context.plan, context.job.nodes);
    step_.hold_task(halts(account.findings, context.plan));
    keep(config_, gate);
    if (account.kind == MessageKind::saw && overall(account.findings) < Verdict::inconclusive) return MessageKind::run;
    const MessageKind verdict = judge_accusation(context, account);
    step_.hold_task(verdict == MessageKind::halt);
    return verdict;
  }

  MessageKind judge_accusation(JobContext& context, const Message& accusation) {
    const auto start = Clock::now();
    Record record = record_of(context, Stage::confirm);
    if (accusation.kind == MessageKind::timed_out) {
      record.findings = {out_of_time(context.plan)};
      return act(context, record);
    }
    {
      const WaitLimit limit{start_ + context.plan.timeout, [this] { step_.give_up_if_gone(); }};
      Coordinator coordinator(slurm_, config_, context.job, Stage::confirm, limit);
      Confirmation confirmation = confirm(slurm_, coordinator, context);
      record.measurements = std::move(confirmation.measurements);
      record.findings = std::move(confirmation.findings);
      if (coordinator.is_out_of_time()) record.findings.push_back(out_of_time(context.plan));
      if (halts(record.findings, context.plan)) step_.hold_task(true);
    }
    step_.give_up_if_gone();
    record.seconds = seconds_since(start);
    const Verdict roots = overall(record.findings);
    std::ranges::move(standing_claims(accusation.findings, record.findings), std::back_inserter(record.findings));
    record.suspects = suspects_after(record.findings, accusation.findings, context.job.nodes);
    const bool failed = fails(record.findings, context.plan);
    print(describe_confirmation(record, roots == Verdict::inconclusive ? roots : overall(record.findings), accusation,
                                failed));
    if (failed) return act(context, record);
    keep(config_, record);
    return MessageKind::run;
  }

  MessageKind act(JobContext& context, Record& record) {
    try {
      slurm_.persist();
      Job job = slurm_.job(context.job.id);
      if (!job.is_running() || job.restart != record.restart) throw JobGone();
      job.batch = context.job.batch;
      const Enforcement enforcement = enforce(slurm_, config_, context.plan, record, job);
      keep(config_, record);
      print(enforcement.lines);
      // A job that is stopped fails by its script's status.
      if (record.action == JobAction::requeued || record.action == JobAction::held)
        step_.outlast([&] { end_try(slurm_, enforcement.decision, job, record.restart); });
    } catch (const slurm::Error& error) {
      if (fetch_brake_switch(config_).on) context.plan.mode = Mode::observe;
      stop_without_slurm(context.plan, record, error);
      keep(config_, record);
      print({fmt::format("sanity-check: the checks failed, and Slurm could not be told: {}", error.what())});
    }
    return record.action == JobAction::ran ? MessageKind::run : MessageKind::halt;
  }

  slurm::Scheduler& slurm_;
  const Config& config_;
  WaitingStep& step_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

MessageKind run_root_side(slurm::Scheduler& slurm, const Config& config, WaitingStep& step,
                          const StageArguments& arguments, const Message& opening) {
  RootSide root(slurm, config, step);
  return arguments.batch ? root.hold_script(arguments, opening.restart) : root.hold_command(arguments, opening);
}

}  // namespace sanity::engine
