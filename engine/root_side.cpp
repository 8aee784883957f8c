#include "engine/root_side.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/seeds.hpp"
#include "core/policy/suspects.hpp"
#include "engine/confirm.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/spares.hpp"
#include "report/job_report.hpp"
#include "store/job_folder.hpp"

namespace sanity::engine {
namespace {

Lines earlier_tries(const slurm::Scheduler& slurm, const Job& job) {
  Lines lines;
  for (const RestartEntry& entry : job.restart_log.entries) {
    if (entry.restart < job.restart)
      lines.push_back("sanity-check: " + report::describe_try(entry.restart, entry.action, entry.reason));
  }
  const RestartLog& log = job.restart_log;
  if (log.verdict.cause != JobCause::none && log.verdict_restart < job.restart && !log.ended(log.verdict_restart))
    lines.push_back(fmt::format("sanity-check: in try {}, {}", log.verdict_restart + 1, log.verdict.headline()));
  constexpr std::ptrdiff_t most = 10;
  if (std::ssize(lines) > most) lines.erase(lines.begin(), lines.end() - most);
  const int last_run = job.restart_log.last_script_start_before(job.restart);
  or_log([&] {
    const Names kept = last_run < 0 ? Names() : slurm.kept_output(job, last_run);
    if (!kept.empty())
      lines.push_back(fmt::format("sanity-check: the output of try {} is in {}", last_run + 1, join(kept, " and ")));
  });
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

// For nodes that the job must not run on, and that are not to be drained for it.
Finding failure_on(const Names& nodes, std::string_view what, bool by_user) {
  return {.verdict = Verdict::fault,
          .reason = Reason::unhealthy,
          .detail = printable(fmt::format("{} {}", what, join(nodes)), 200),
          .suspects = nodes,
          .by_user = by_user};
}

// A Prolog that was skipped is no failure of the job's checks, and must not be what stops it.
void insist_on_restart(Plan& plan) {
  plan.on_fail = plan.on_required_fail = OnFail::requeue;
  ++plan.max_restarts;
}

// Root measured a low figure too, and only declined to blame the hardware for it.
bool has_excused(const Findings& roots, const Findings& claims) {
  return std::ranges::any_of(roots, [&](const Finding& own) {
    const bool low = own.reason == Reason::slow || own.reason == Reason::slow_link || own.excuse != Excuse::none;
    const auto is_accused = [&](const Finding& claim) { return claim.check == own.check && is_failure(claim.verdict); };
    return own.verdict == Verdict::warn && low && std::ranges::any_of(claims, is_accused);
  });
}

Lines describe_confirmation(const Record& record, Verdict verdict, const Message& accusation, bool failed) {
  Lines lines = report::summarize(record.findings);
  lines.insert(lines.begin(), fmt::format("sanity-check: checked the nodes again in {:.1f} s: {}", record.seconds,
                                          report::in_words(verdict)));
  if (failed) return lines;
  if (verdict == Verdict::inconclusive) {
    lines.emplace_back("  The job runs, although its nodes could not be proved healthy.");
  } else if (has_excused(record.findings, accusation.findings)) {
    lines.emplace_back("  It was slow again, but the hardware may not be the cause, so the job runs.");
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
    const Record prolog = prolog_of(arguments.job);
    if (restart == 0 && prolog.restart == 0 && !any_partition_has_gate(config_, arguments)) {
      print(prolog_warnings(prolog));
      return MessageKind::run;
    }
    const auto components = slurm_.components(arguments.job);
    const Job& leader = components.front();
    if (leader.priority == head_priority) or_log([&] { slurm_.leave_head(leader); });
    script_ = script_start(leader.restart_log, leader.restart);
    if (leader.restart > 0) step_.tell({.kind = MessageKind::script, .script = script_});
    print(earlier_tries(slurm_, leader));
    // Only a step on every node shows that Slurm skipped no Prolog when we hurried it.
    const bool hurried = leader.restart_log.ended(leader.restart - 1) != nullptr;
    for (const Job& component : components) {
      JobContext context = context_of(config_, component, arguments);
      if (!context.plan.has_gate() && !hurried) {
        print(prolog_warnings(prolog_of(component.id)));
        continue;
      }
      if (context.plan.spares > 0) spares_.emplace(slurm_, context);
      MessageKind next = MessageKind::gate;
      while (next == MessageKind::gate) {
        asked_at_ = Clock::now();
        step_.tell({.kind = MessageKind::gate, .job = component.id});
        next = follow_gate(context, step_.hear());
      }
      spares_.reset();
      if (next == MessageKind::halt) return next;
    }
    return MessageKind::run;
  }

  // The owner can start such a step at any time, and say that the job has only just begun.
  MessageKind hold_command(StageArguments arguments, const Message& account) {
    const Job job = slurm_.job(arguments.job);
    const Record prolog = prolog_of(job.id);
    const Measurements& measured = prolog.measurements;
    const auto is_new = [&](const std::string& check) {
      return std::ranges::count(measured, check, &Measurement::check) == 0;
    };
    in_mid_job_ = arguments.again || job.batch;
    arguments.again = in_mid_job_ || std::ranges::any_of(context_of(config_, job, arguments).plan.node_checks, is_new);
    JobContext context = context_of(config_, job, arguments);
    // This gate ran before we were started, so its length is the owner's word, as far as that can be true.
    const auto longest = std::min(context.plan.timeout.count(), std::time(nullptr) + 1 - prolog.time);
    if (!in_mid_job_ && account.seconds > 0 && longest > 0)
      seconds_before_us_ = std::min(account.seconds, static_cast<double>(longest));
    return follow_gate(context, account);
  }

 private:
  Record prolog_of(std::uint32_t job) const {
    return store::JobFolder(job, config_.run_dir).prolog_record().value_or(Record());
  }

  void print(const Lines& lines) {
    if (!lines.empty()) step_.tell({.kind = MessageKind::print, .lines = lines});
  }

  // These return `run`, `halt`, or `gate` if the job has lost nodes and those that are left must be checked together.
  MessageKind follow_gate(JobContext& context, Message account) {
    Record gate = record_of(context.job, Stage::gate);
    gate.seconds = seconds_since(asked_at_);
    // Root's side is outside the job, and does not feel a suspension. A lie gains the owner no more than a second
    // timeout.
    spent_ += std::chrono::duration<double>(std::clamp(account.seconds, 0.0, gate.seconds));
    gate.seconds += seconds_before_us_;
    gate.findings = account.findings = as_claims(std::move(account.findings), context.plan, context.job.nodes);
    std::erase_if(account.refused, [&](const std::string& node) {
      return !spares_ || std::ranges::count(context.job.nodes, node) == 0;
    });
    const bool has_dropped = spares_ && !spares_->dropped().empty();
    step_.hold_task(halts(account.findings, context.plan) || !account.refused.empty() || has_dropped);
    // Their prologs have drained what was to be drained, and an owner who lies loses only a spare.
    const std::set<std::string> refused(account.refused.begin(), account.refused.end());
    if (spares_ && spares_->can_replace(refused)) {
      drop(context, refused);
      return MessageKind::gate;
    }

    const bool passed =
        account.kind == MessageKind::saw && overall(account.findings) < Verdict::inconclusive && refused.empty();
    MessageKind verdict = passed ? give_back_spares(context, account.merits, gate) : MessageKind::halt;
    keep(config_, gate);
    if (!passed) verdict = judge_accusation(context, account);
    step_.hold_task(verdict != MessageKind::run);
    return verdict;
  }

  MessageKind judge_accusation(JobContext& context, const Message& accusation) {
    const auto start = Clock::now();
    Record record = record_of(context.job, Stage::confirm);
    if (accusation.kind == MessageKind::timed_out) {
      record.findings = {out_of_time(context.plan)};
      return act(context, record);
    }
    Names refused;
    {
      const WaitLimit limit = while_awake(std::chrono::ceil<Clock::duration>(context.plan.timeout - spent_),
                                          [this] { step_.give_up_if_gone(); });
      const Settings seeds = seeds_to_repeat(accusation.findings);
      Confirmation confirmation;
      const auto coordinator =
          with_roots_agents(slurm_, config_, context.job, Stage::confirm, limit,
                            [&](Coordinator& agents) { confirmation = confirm(slurm_, agents, context, seeds); });
      record.measurements = std::move(confirmation.measurements);
      record.findings = std::move(confirmation.findings);
      record.exposures = std::move(confirmation.exposures);
      refused = std::move(confirmation.refused);
      if (confirmation.skipped_prolog) insist_on_restart(context.plan);
      if (coordinator->is_out_of_time()) record.findings.push_back(out_of_time(context.plan));
      if (halts(record.findings, context.plan)) step_.hold_task(true);
      spent_ += limit.awake->now();
    }
    step_.give_up_if_gone();
    record.seconds = seconds_since(start);
    const Verdict roots = overall(record.findings);
    std::ranges::move(standing_claims(accusation.findings, record.findings), std::back_inserter(record.findings));
    record.suspects = suspects_after(record.findings, accusation.findings, context.job.nodes);
    // Where root's agents cannot start, the drains are all that shows of a prolog's failure.
    if (spares_ && refused.empty()) or_log([&] { refused = drained_for(context.job); });
    const bool by_user = refused.empty();
    if (by_user) refused = accusation.refused;
    // The plugin starts no task on these, whatever a retest has shown.
    if (spares_ && !refused.empty() && !halts(record.findings, context.plan))
      record.findings.push_back(failure_on(refused, "the prolog's checks failed on", by_user));
    const bool failed = fails(record.findings, context.plan);
    print(describe_confirmation(record, roots == Verdict::inconclusive ? roots : overall(record.findings), accusation,
                                failed));
    if (failed && halts(record.findings, context.plan))
      return use_spares(context, record) ? MessageKind::gate : act(context, record);
    Findings doubts = record.findings;
    doubts.insert(doubts.end(), accusation.findings.begin(), accusation.findings.end());
    const auto merits = spares_ ? merits_of(context.job.nodes, record.measurements, doubts) : std::vector<NodeMerit>();
    // A node must be drained before it is given back.
    if (failed && act(context, record) == MessageKind::halt) return MessageKind::halt;
    const MessageKind verdict = give_back_spares(context, merits, record);
    if (!failed && verdict == MessageKind::run) keep(config_, record);
    return verdict;
  }

  Names drained_for(const Job& job) const {
    Names nodes;
    for (const auto& [node, state] : slurm_.node_states(job.hostlist)) {
      if (state.our_drain().value_or(DrainReason()).job == job.leader) nodes.push_back(node);
    }
    return nodes;
  }

  bool use_spares(JobContext& context, Record& record) {
    const auto faulty = nodes_behind(failures_of(record.findings, context.plan));
    if (!spares_ || !faulty || !spares_->can_replace(*faulty) || fetch_brake_switch(config_).on) return false;
    enforce_on_spares(slurm_, config_, context.plan, record, context.job);
    record.dropped.assign(faulty->begin(), faulty->end());
    keep(config_, record);
    for (const std::string& note : record.notes) print({"  " + note});
    drop(context, *faulty);
    return true;
  }

  void drop(const JobContext& context, const std::set<std::string>& faulty) {
    spares_->drop(faulty);
    print({printable(fmt::format("sanity-check: the job goes on without {}", join(faulty)), 400)});
    tell_of_nodes(context);
  }

  // The last step before the script.
  MessageKind give_back_spares(JobContext& context, const std::vector<NodeMerit>& merits, Record& record) {
    if (!spares_) return MessageKind::run;
    const Names dropped(spares_->dropped().begin(), spares_->dropped().end());
    const auto outcome = spares_->keep_best(merits);
    if (!outcome) {
      Record failure = record_of(context.job, Stage::confirm);
      failure.findings = {failure_on(dropped, "Slurm would not take from the job", true)};
      return act(context, failure);
    }
    tell_of_nodes(context);
    print({printable("sanity-check: " + *outcome, 400)});
    record.notes.push_back(printable("Spares: " + *outcome + ".", 400));
    record.dropped = dropped;
    return MessageKind::run;
  }

  void tell_of_nodes(const JobContext& context) {
    script_.nodes = context.job.nodes;
    step_.tell({.kind = MessageKind::script, .script = script_});
  }

  MessageKind act(JobContext& context, Record& record) {
    JobAction action = JobAction::ran;
    try {
      slurm_.persist();
      Job job = slurm_.job(context.job.id);
      if (!job.is_running() || job.restart != record.restart) throw JobGone();
      job.batch = context.job.batch;
      const Enforcement enforcement =
          (in_mid_job_ ? enforce_on_step : enforce)(slurm_, config_, context.plan, record, job);
      action = enforcement.decision.action;
      keep(config_, record);
      print(enforcement.lines);
      // A job that is stopped fails by its script's status.
      if (record.action == JobAction::requeued || record.action == JobAction::held)
        step_.outlast([&] {
          if (const auto restart = end_try(slurm_, enforcement.decision, job, record.restart)) step_.follow(*restart);
        });
    } catch (const slurm::Error& error) {
      if (fetch_brake_switch(config_).on) context.plan.mode = Mode::observe;
      stop_without_slurm(context.plan, record, error);
      action = record.action;
      if (in_mid_job_) record.action = JobAction::ran;
      keep(config_, record);
      print({fmt::format("sanity-check: the checks failed, and Slurm could not be told: {}", error.what())});
    }
    return action == JobAction::ran ? MessageKind::run : MessageKind::halt;
  }

  slurm::Scheduler& slurm_;
  const Config& config_;
  WaitingStep& step_;
  Clock::time_point asked_at_ = Clock::now();  // for the gate
  std::chrono::duration<double> spent_{};      // of the checks' timeout
  double seconds_before_us_ = 0;
  std::optional<Spares> spares_;
  ScriptStart script_;
  bool in_mid_job_ = false;  // a failure stops only the step that waits
};

}  // namespace

MessageKind run_root_side(slurm::Scheduler& slurm, const Config& config, WaitingStep& step,
                          const StageArguments& arguments, const Message& opening) {
  RootSide root(slurm, config, step);
  return arguments.batch ? root.hold_script(arguments, opening.restart) : root.hold_command(arguments, opening);
}

}  // namespace sanity::engine
