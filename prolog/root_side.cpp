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

namespace sanity {
namespace {

// The job was cancelled, preempted or killed by its owner. That is no evidence about any node.
struct JobGone {};

volatile std::sig_atomic_t signalled = 0;
bool holding = false;  // the last verdict was to halt

void tell(const Remark& remark) {
  write_all(warden_fd, encode(remark) + "\n");
}

void print(const Lines& lines) {
  if (!lines.empty()) tell({.say = Say::print, .lines = lines});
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
Remark hear(LineReader& owner, Clock::time_point deadline = Clock::time_point::max()) {
  for (;; await_input({owner.fd(), verdict_fd}, std::chrono::seconds(1))) {
    const auto lines = owner.take();
    give_up_if_gone();
    if (Clock::now() >= deadline) throw JobGone();
    if (lines.empty() && !owner.ended()) continue;
    try {
      return decode_remark(lines.at(0));
    } catch (const std::exception&) {
      return {.say = Say::broke};
    }
  }
}

Lines earlier_tries(const Job& job) {
  Lines lines;
  for (const LedgerEntry& entry : job.ledger.entries) {
    if (entry.restart < job.restart)
      lines.push_back("sanity-check: " + describe_try(entry.restart, entry.fate, entry.reason));
  }
  constexpr std::ptrdiff_t most = 10;
  if (std::ssize(lines) > most) lines.erase(lines.begin(), lines.end() - most);
  return lines;
}

// With no gate, this is all that the owner hears of the site's checks.
Lines prolog_warnings(std::uint32_t job) {
  const auto record = saved_prolog_record(job);
  if (!record || overall(record->findings) <= Verdict::pass) return {};
  Lines lines = summarize(record->findings);
  for (const std::string& note : record->notes) lines.push_back("  " + note);
  lines.insert(lines.begin(), fmt::format("sanity-check: {} on {}", in_words(overall(record->findings)), record->node));
  return lines;
}

Record record_of(const Occasion& occasion, Stage stage) {
  return {.job = occasion.job.id,
          .restart = occasion.job.restart,
          .stage = stage,
          .node = occasion.job.nodes.at(0),
          .time = std::time(nullptr),
          .user = occasion.job.user};
}

Lines describe_confirmation(const Record& record, Verdict verdict, const Remark& accusation, bool guilty) {
  Lines lines = summarize(record.findings);
  lines.insert(lines.begin(), fmt::format("sanity-check: root repeated the checks in {:.1f} s: {}", record.seconds,
                                          in_words(verdict)));
  if (guilty) return lines;
  if (verdict == Verdict::inconclusive) {
    lines.emplace_back("  The job runs, although its nodes could not be proved healthy.");
  } else if (is_failure(overall(accusation.findings))) {
    lines.emplace_back(
        "  The failure did not come back, so the job runs. Tell the administrators if you see it again.");
  }
  return lines;
}

Say pass_sentence(Occasion& occasion, Record& record) {
  const Config& config = occasion.config;
  try {
    Job job = patient_slurm(config).job(occasion.job.id);
    if (!job.is_running() || job.restart != record.restart) throw JobGone();
    job.batch = occasion.job.batch;
    const Sentence sentence = enforce(config, occasion.plan, record, job);
    keep(config, record);
    print(sentence.lines);
    // A job that is stopped fails by its script's status. Where Slurm tracks a step's processes by their parents, a
    // requeue ends us before we are done.
    if (record.fate == Fate::requeued || record.fate == Fate::held) {
      detach([&] { end_try(config, sentence.decision, job, record.restart); }, std::chrono::minutes(5));
    }
  } catch (const SlurmError& error) {
    syslog(LOG_ERR, "job %u failed its checks, and Slurm could not be told: %s", record.job, error.what());
    if (fetch_brake_switch(config).on) occasion.plan.mode = Mode::observe;
    const Decision decision = decide(record.findings, occasion.plan, {});
    record.fate = decision.fate == Fate::ran ? Fate::ran : Fate::stopped;
    record.reason = decision.reason;
    keep(config, record);
    print({fmt::format("sanity-check: the checks failed, and Slurm could not be told: {}", error.what())});
  }
  return record.fate == Fate::ran ? Say::run : Say::halt;
}

Say judge_accusation(Occasion& occasion, const Remark& accusation, Clock::time_point deadline) {
  const auto start = Clock::now();
  Record record = record_of(occasion, Stage::confirm);
  if (accusation.say == Say::timed_out) {
    record.findings = {out_of_time(occasion.plan)};
    return pass_sentence(occasion, record);
  }
  {
    Crew crew(occasion.config, occasion.job, Stage::confirm, {deadline, give_up_if_gone});
    Confirmation confirmation = confirm(crew, occasion);
    record.measurements = std::move(confirmation.measurements);
    record.findings = std::move(confirmation.findings);
    if (crew.is_out_of_time()) record.findings.push_back(out_of_time(occasion.plan));
    if (halts(record.findings, occasion.plan)) hold_task(true);
  }
  give_up_if_gone();
  record.seconds = seconds_since(start);
  const Verdict roots = overall(record.findings);
  std::ranges::move(standing_claims(accusation.findings, record.findings), std::back_inserter(record.findings));
  record.doubts = doubts_after(record.findings, accusation.findings, occasion.job.nodes);
  const bool guilty = fails(record.findings, occasion.plan);
  print(describe_confirmation(record, roots == Verdict::inconclusive ? roots : overall(record.findings), accusation,
                              guilty));
  if (guilty) return pass_sentence(occasion, record);
  keep(occasion.config, record);
  return Say::run;
}

Say follow_gate(Occasion& occasion, Remark account, Clock::time_point start) {
  Record gate = record_of(occasion, Stage::gate);
  gate.seconds = seconds_since(start);
  gate.findings = account.findings = as_claims(std::move(account.findings), occasion.plan, occasion.job.nodes);
  hold_task(halts(account.findings, occasion.plan));
  keep(occasion.config, gate);
  if (account.say == Say::saw && overall(account.findings) < Verdict::inconclusive) return Say::run;
  const Say verdict = judge_accusation(occasion, account, start + occasion.plan.timeout);
  hold_task(verdict == Say::halt);
  return verdict;
}

// The owner can start an appeal at any time, and say that the job has only just begun.
Say hear_appeal(const Config& config, Handover handover, const Remark& account, Clock::time_point start) {
  const Job job = waiting_slurm(config).job(handover.job);
  const Measurements measured = saved_prolog_record(job.id).value_or(Record()).measurements;
  const auto is_new = [&](const std::string& check) {
    return std::ranges::count(measured, check, &Measurement::check) == 0;
  };
  handover.again =
      handover.again || job.batch || std::ranges::any_of(occasion_of(config, job, handover).plan.node_checks, is_new);
  Occasion occasion = occasion_of(config, job, handover);
  return follow_gate(occasion, account, start);
}

Say keep_watch(const Handover& handover, LineReader& owner) {
  // Slurm forks no task if it cannot open the job's output. It then waits for all that is left in the step, and
  // drains the node after half a minute.
  const auto give_up_at = try_to_leave_step() ? Clock::time_point::max() : Clock::now() + std::chrono::seconds(20);
  const Remark opening = hear(owner, give_up_at);
  const auto start = Clock::now();
  const Config config = with_sound_state_dir(load_job_config(handover.job));
  if (!handover.batch) return hear_appeal(config, handover, opening, start);
  if (opening.restart == 0 && !any_partition_has_gate(config, handover)) {
    print(prolog_warnings(handover.job));
    return Say::run;
  }

  const auto components = waiting_slurm(config).components(handover.job);
  print(earlier_tries(components.front()));
  for (const Job& component : components) {
    Occasion occasion = occasion_of(config, component, handover);
    if (!occasion.plan.has_gate()) {
      print(prolog_warnings(component.id));
      continue;
    }
    tell({.say = Say::gate, .job = component.id});
    if (follow_gate(occasion, hear(owner), start) == Say::halt) return Say::halt;
  }
  return Say::run;
}

}  // namespace

int say_if_warden_is_needed(std::uint32_t job) {
  // slurmstepd waits for this, and heeds no scancel meanwhile.
  alarm(2);
  // This early, slurmstepd does not know the restart count. The prolog did.
  const auto prolog = saved_prolog_record(job);
  const bool quiet = prolog && prolog->restart == 0 && overall(prolog->findings) <= Verdict::pass;
  return quiet && !any_partition_has_gate(load_job_config(job), {job, ""}) ? not_needed_status : 0;
}

int run_warden(const Handover& handover) {
  // Our own requeue can come back as this signal, and a drain that has been decided must still be made.
  std::signal(SIGTERM, [](int) { signalled = 1; });
  LineReader owner(Descriptor(dup(warden_fd)));
  try {
    tell({.say = keep_watch(handover, owner)});
  } catch (const JobGone&) {
    tell({.say = Say::halt});
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "job %u: %s", handover.job, error.what());
    const char* lead = holding ? "the job was stopped, since root could not go on" : "not checked";
    if (holding || !handover.request.empty())
      print({printable(fmt::format("sanity-check: {}: {}", lead, error.what()), 600)});
    if (holding) tell({.say = Say::halt});
  }
  return 0;
}

}  // namespace sanity
