#include "prolog/root_side.hpp"

#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include <fmt/format.h>

#include "base/cgroup.hpp"
#include "core/policy/claims.hpp"
#include "core/policy/suspects.hpp"
#include "core/protocol/messages.hpp"
#include "core/protocol/plugin.hpp"
#include "core/protocol/plugin_sockets.hpp"
#include "engine/confirm.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "report/job_report.hpp"
#include "store/job_folder.hpp"
#include "store/state_dir.hpp"

namespace sanity::prolog {
namespace {

// The job was cancelled, preempted or killed by its owner. That is no evidence about any node.
struct JobGone {};

volatile std::sig_atomic_t signalled = 0;
bool holding = false;  // the last verdict was to halt

void tell(const Message& message) {
  write_all(root_side_fd, encode(message) + "\n");
}

void print(const Lines& lines) {
  if (!lines.empty()) tell({.kind = MessageKind::print, .lines = lines});
}

// What becomes of the task if we get no further.
void hold_task(bool hold) {
  holding = hold;
  send_verdict(verdict_fd, hold ? TaskVerdict::halt : TaskVerdict::run);
}

void give_up_if_gone() {
  if (signalled || has_hung_up(verdict_fd)) throw JobGone();
}

// If the owner's side dies while the task still waits, its gate counts as broken, and root goes on alone.
Message hear(LineReader& owner, Clock::time_point deadline = Clock::time_point::max()) {
  for (;; await_input({owner.fd(), verdict_fd}, std::chrono::seconds(1))) {
    const auto lines = owner.take();
    give_up_if_gone();
    if (Clock::now() >= deadline) throw JobGone();
    if (lines.empty() && !owner.ended()) continue;
    try {
      return decode_message(lines.at(0));
    } catch (const std::exception&) {
      return {.kind = MessageKind::broke};
    }
  }
}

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
Lines prolog_warnings(std::uint32_t job) {
  const auto record = store::saved_prolog_record(job);
  if (!record || overall(record->findings) <= Verdict::pass) return {};
  Lines lines = report::summarize(record->findings);
  for (const std::string& note : record->notes) lines.push_back("  " + note);
  lines.insert(lines.begin(),
               fmt::format("sanity-check: {} on {}", report::in_words(overall(record->findings)), record->node));
  return lines;
}

Record record_of(const engine::JobContext& context, Stage stage) {
  return {.job = context.job.id,
          .restart = context.job.restart,
          .stage = stage,
          .node = context.job.nodes.at(0),
          .time = std::time(nullptr),
          .user = context.job.user};
}

Lines describe_confirmation(const Record& record, Verdict verdict, const Message& accusation, bool guilty) {
  Lines lines = report::summarize(record.findings);
  lines.insert(lines.begin(), fmt::format("sanity-check: root repeated the checks in {:.1f} s: {}", record.seconds,
                                          report::in_words(verdict)));
  if (guilty) return lines;
  if (verdict == Verdict::inconclusive) {
    lines.emplace_back("  The job runs, although its nodes could not be proved healthy.");
  } else if (is_failure(overall(accusation.findings))) {
    lines.emplace_back(
        "  The failure did not come back, so the job runs. Tell the administrators if you see it again.");
  }
  return lines;
}

MessageKind enforce(engine::JobContext& context, Record& record) {
  const Config& config = context.config;
  try {
    Job job = slurm::patient_slurm(config).job(context.job.id);
    if (!job.is_running() || job.restart != record.restart) throw JobGone();
    job.batch = context.job.batch;
    const engine::Enforcement enforcement = engine::enforce(config, context.plan, record, job);
    engine::keep(config, record);
    print(enforcement.lines);
    // A job that is stopped fails by its script's status. Where Slurm tracks a step's processes by their parents, a
    // requeue ends us before we are done.
    if (record.action == JobAction::requeued || record.action == JobAction::held) {
      detach([&] { engine::end_try(config, enforcement.decision, job, record.restart); }, std::chrono::minutes(5));
    }
  } catch (const slurm::Error& error) {
    syslog(LOG_ERR, "job %u failed its checks, and Slurm could not be told: %s", record.job, error.what());
    if (engine::fetch_brake_switch(config).on) context.plan.mode = Mode::observe;
    const Decision decision = decide(record.findings, context.plan, {});
    record.action = decision.action == JobAction::ran ? JobAction::ran : JobAction::stopped;
    record.reason = decision.reason;
    engine::keep(config, record);
    print({fmt::format("sanity-check: the checks failed, and Slurm could not be told: {}", error.what())});
  }
  return record.action == JobAction::ran ? MessageKind::run : MessageKind::halt;
}

MessageKind judge_accusation(engine::JobContext& context, const Message& accusation, Clock::time_point deadline) {
  const auto start = Clock::now();
  Record record = record_of(context, Stage::confirm);
  if (accusation.kind == MessageKind::timed_out) {
    record.findings = {out_of_time(context.plan)};
    return enforce(context, record);
  }
  {
    engine::Coordinator coordinator(context.config, context.job, Stage::confirm, {deadline, give_up_if_gone});
    engine::Confirmation confirmation = engine::confirm(coordinator, context);
    record.measurements = std::move(confirmation.measurements);
    record.findings = std::move(confirmation.findings);
    if (coordinator.is_out_of_time()) record.findings.push_back(out_of_time(context.plan));
    if (halts(record.findings, context.plan)) hold_task(true);
  }
  give_up_if_gone();
  record.seconds = seconds_since(start);
  const Verdict roots = overall(record.findings);
  std::ranges::move(standing_claims(accusation.findings, record.findings), std::back_inserter(record.findings));
  record.suspects = suspects_after(record.findings, accusation.findings, context.job.nodes);
  const bool guilty = fails(record.findings, context.plan);
  print(describe_confirmation(record, roots == Verdict::inconclusive ? roots : overall(record.findings), accusation,
                              guilty));
  if (guilty) return enforce(context, record);
  engine::keep(context.config, record);
  return MessageKind::run;
}

MessageKind follow_gate(engine::JobContext& context, Message account, Clock::time_point start) {
  Record gate = record_of(context, Stage::gate);
  gate.seconds = seconds_since(start);
  gate.findings = account.findings = as_claims(std::move(account.findings), context.plan, context.job.nodes);
  hold_task(halts(account.findings, context.plan));
  engine::keep(context.config, gate);
  if (account.kind == MessageKind::saw && overall(account.findings) < Verdict::inconclusive) return MessageKind::run;
  const MessageKind verdict = judge_accusation(context, account, start + context.plan.timeout);
  hold_task(verdict == MessageKind::halt);
  return verdict;
}

// The owner can start an appeal at any time, and say that the job has only just begun.
MessageKind hear_appeal(const Config& config, engine::StageArguments arguments, const Message& account,
                        Clock::time_point start) {
  const Job job = slurm::waiting_slurm(config).job(arguments.job);
  const Measurements measured = store::saved_prolog_record(job.id).value_or(Record()).measurements;
  const auto is_new = [&](const std::string& check) {
    return std::ranges::count(measured, check, &Measurement::check) == 0;
  };
  arguments.again = arguments.again || job.batch ||
                    std::ranges::any_of(engine::context_of(config, job, arguments).plan.node_checks, is_new);
  engine::JobContext context = engine::context_of(config, job, arguments);
  return follow_gate(context, account, start);
}

MessageKind keep_watch(const engine::StageArguments& arguments, LineReader& owner) {
  // Slurm forks no task if it cannot open the job's output. It then waits for all that is left in the step, and
  // drains the node after half a minute.
  const auto give_up_at = try_to_leave_step() ? Clock::time_point::max() : Clock::now() + std::chrono::seconds(20);
  const Message opening = hear(owner, give_up_at);
  const auto start = Clock::now();
  const Config config = store::with_sound_state_dir(store::load_job_config(arguments.job));
  if (!arguments.batch) return hear_appeal(config, arguments, opening, start);
  if (opening.restart == 0 && !engine::any_partition_has_gate(config, arguments)) {
    print(prolog_warnings(arguments.job));
    return MessageKind::run;
  }

  const auto components = slurm::waiting_slurm(config).components(arguments.job);
  print(earlier_tries(components.front()));
  for (const Job& component : components) {
    engine::JobContext context = engine::context_of(config, component, arguments);
    if (!context.plan.has_gate()) {
      print(prolog_warnings(component.id));
      continue;
    }
    tell({.kind = MessageKind::gate, .job = component.id});
    if (follow_gate(context, hear(owner), start) == MessageKind::halt) return MessageKind::halt;
  }
  return MessageKind::run;
}

}  // namespace

int say_if_root_side_is_needed(std::uint32_t job) {
  // slurmstepd waits for this, and heeds no scancel meanwhile.
  alarm(2);
  // This early, slurmstepd does not know the restart count. The prolog did.
  const auto prolog = store::saved_prolog_record(job);
  const bool quiet = prolog && prolog->restart == 0 && overall(prolog->findings) <= Verdict::pass;
  return quiet && !engine::any_partition_has_gate(store::load_job_config(job), {job, ""}) ? not_needed_status : 0;
}

int run_root_side(const engine::StageArguments& arguments) {
  // Our own requeue can come back as this signal, and a drain that has been decided must still be made.
  std::signal(SIGTERM, [](int) { signalled = 1; });
  LineReader owner(Descriptor(dup(root_side_fd)));
  try {
    tell({.kind = keep_watch(arguments, owner)});
  } catch (const JobGone&) {
    tell({.kind = MessageKind::halt});
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "job %u: %s", arguments.job, error.what());
    const char* lead = holding ? "the job was stopped, since root could not go on" : "not checked";
    if (holding || !arguments.request.empty())
      print({printable(fmt::format("sanity-check: {}: {}", lead, error.what()), 600)});
    if (holding) tell({.kind = MessageKind::halt});
  }
  return 0;
}

}  // namespace sanity::prolog
