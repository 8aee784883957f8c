#include "prolog/warden.hpp"

#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include <fmt/format.h>

#include "core/catalogue.hpp"
#include "core/doubts.hpp"
#include "core/handover.hpp"
#include "prolog/confirm.hpp"
#include "prolog/enforce.hpp"
#include "prolog/keep.hpp"
#include "prolog/messages.hpp"
#include "report/job_report.hpp"
#include "report/store.hpp"

namespace sanity {
namespace {

// The job was cancelled, preempted or killed by its owner. That is no evidence about any node.
struct JobGone {};

volatile std::sig_atomic_t signalled = 0;

void tell(const Remark& remark) {
  write_all(warden_fd, encode(remark) + "\n");
}

void print(const Lines& lines) {
  if (!lines.empty()) tell({.say = Say::print, .lines = lines});
}

void give_up_if_gone() {
  if (signalled || has_hung_up(warden_fd)) throw JobGone();
}

Remark hear(LineReader& owner) {
  for (;;) {
    const auto lines = owner.take();
    if (!lines.empty()) return decode_remark(lines.front());
    if (signalled || owner.ended()) throw JobGone();
    await_input({owner.fd()}, std::chrono::seconds(1));
  }
}

// Only for the job's report, so it need be no more than harmless.
Findings as_claimed(Findings findings) {
  std::erase_if(findings,
                [](const Finding& finding) { return std::ranges::count(checks(), finding.check, &Check::name) == 0; });
  for (Finding& finding : findings) {
    for (std::string* text : {&finding.node, &finding.device, &finding.summary, &finding.drill}) {
      *text = printable(*text, 300);
    }
    finding.references.clear();
  }
  return findings;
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
Lines prolog_warnings(const Config& config, std::uint32_t job, int restart) {
  const auto records = Store(config.state_dir).read_job(job).records;
  const auto record =
      std::ranges::find_if(records, [&](const Record& r) { return r.restart == restart && r.stage == Stage::prolog; });
  if (record == records.end() || overall(record->findings) <= Verdict::pass) return {};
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

Lines describe_confirmation(const Findings& findings, const Remark& accusation, double seconds, bool guilty) {
  const Verdict verdict = overall(findings);
  Lines lines = summarize(findings);
  lines.insert(lines.begin(),
               fmt::format("sanity-check: root repeated the checks in {:.1f} s: {}", seconds, in_words(verdict)));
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
    // A job that is stopped fails by its script's status. A requeue ends the step, and us with it, before we are done.
    if (record.fate == Fate::requeued || record.fate == Fate::held) {
      detach([&] { end_try(config, sentence.decision, job, record.restart); }, std::chrono::minutes(5));
    }
    return record.fate == Fate::ran ? Say::run : Say::halt;
  } catch (const SlurmError& error) {
    syslog(LOG_ERR, "job %u failed its checks, and Slurm could not be told: %s", record.job, error.what());
    const Decision decision = decide(record.findings, occasion.plan, {});
    record.fate = decision.fate == Fate::ran ? Fate::ran : Fate::stopped;
    record.reason = decision.reason;
    keep(occasion.config, record);
    print({fmt::format("sanity-check: the checks failed, and Slurm could not be told: {}", error.what())});
    return record.fate == Fate::ran ? Say::run : Say::halt;
  }
}

Say judge_accusation(Occasion& occasion, const Remark& accusation, Clock::time_point deadline) {
  const auto start = Clock::now();
  Record record = record_of(occasion, Stage::confirm);
  if (accusation.say == Say::timed_out) {
    record.findings = {out_of_time(occasion.plan)};
    return pass_sentence(occasion, record);
  }
  Confirmation confirmation = [&] {
    Crew crew(occasion.config, occasion.job, Stage::confirm, {deadline, give_up_if_gone});
    return confirm(crew, occasion);
  }();
  give_up_if_gone();
  record.seconds = seconds_since(start);
  record.measurements = std::move(confirmation.measurements);
  record.findings = std::move(confirmation.findings);
  // Root cannot repeat these. They name no node, so whoever forges one fails their own job alone.
  for (Finding claim : accusation.findings) {
    if (find_check(claim.check).arena != Arena::owner) continue;
    claim.node.clear();
    claim.suspects.clear();
    record.findings.push_back(std::move(claim));
  }
  record.doubts = doubts_after(record.findings, accusation.findings, occasion.job.nodes);
  const bool guilty = fails(record.findings, occasion.plan);
  print(describe_confirmation(record.findings, accusation, record.seconds, guilty));
  if (guilty) return pass_sentence(occasion, record);
  keep(occasion.config, record);
  return Say::run;
}

Say follow_gate(Occasion& occasion, Remark account, Clock::time_point start) {
  Record gate = record_of(occasion, Stage::gate);
  gate.seconds = seconds_since(start);
  gate.findings = account.findings = as_claimed(std::move(account.findings));
  keep(occasion.config, gate);
  if (account.say == Say::saw && overall(account.findings) < Verdict::inconclusive) return Say::run;
  return judge_accusation(occasion, account, start + occasion.plan.timeout);
}

Say keep_watch(const Handover& handover, LineReader& owner) {
  const Remark opening = hear(owner);
  const auto start = Clock::now();
  const Config config = load_site_config();
  if (opening.say != Say::starting) {
    Occasion occasion = occasion_of(config, waiting_slurm(config).job(handover.job), handover);
    return follow_gate(occasion, opening, start);
  }
  if (opening.restart == 0 && !any_partition_has_gate(config, handover)) {
    print(prolog_warnings(config, handover.job, 0));
    return Say::run;
  }

  const auto components = waiting_slurm(config).components(handover.job);
  print(earlier_tries(components.front()));
  for (const Job& component : components) {
    Occasion occasion = occasion_of(config, component, handover);
    if (!occasion.plan.has_gate()) {
      print(prolog_warnings(config, component.id, component.restart));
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
  const Config config = load_site_config();
  // This early, slurmstepd does not know the restart count. The prolog did.
  const auto records = Store(config.state_dir).read_job(job).records;
  const auto uneventful = [](const Record& r) { return r.restart == 0 && overall(r.findings) <= Verdict::pass; };
  const bool quiet = !records.empty() && std::ranges::all_of(records, uneventful);
  return quiet && !any_partition_has_gate(config, {job, ""}) ? not_needed_status : 0;
}

int run_warden(const Handover& handover) {
  // Our own requeue comes back as this signal, and a drain that has been decided must still be made.
  std::signal(SIGTERM, [](int) { signalled = 1; });
  LineReader owner(Descriptor(dup(warden_fd)));
  try {
    tell({.say = keep_watch(handover, owner)});
  } catch (const JobGone&) {
    tell({.say = Say::halt});
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "job %u: %s", handover.job, error.what());
    if (!handover.request.empty()) print({printable(fmt::format("sanity-check: not checked: {}", error.what()), 600)});
  }
  return 0;
}

}  // namespace sanity
