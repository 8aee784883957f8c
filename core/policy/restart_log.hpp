// A job's failed tries, kept in its AdminComment, which only root can write and which survives a requeue:
//   the site's own text [sanity#0 requeued n2: gemm gpu3 slow 512 TFLOP/s, peers 716]
// Slurm has no compare-and-set and several nodes can fail at once, so an entry is keyed by the restart count.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/names.hpp"
#include "core/model/finding.hpp"
#include "core/model/hang_kind.hpp"
#include "core/model/job_verdict.hpp"

namespace sanity::inline core {

// What became of one try of a job.
enum class JobAction : std::uint8_t { ran, requeued, held, stopped };
SANITY_NAMES(JobAction, "ran", "requeued", "held", "stopped")

// Begins the reason of a failure that came after the script had started.
constexpr std::string_view while_it_ran = "while it ran, ";

struct RestartEntry {
  int restart = 0;
  JobAction action = JobAction::ran;
  std::string reason;

  // One for each node that reported, as far as the reason's text tells.
  Findings failures() const;
  bool script_ran() const { return action == JobAction::ran || reason.find(while_it_ran) != std::string::npos; }
  bool operator==(const RestartEntry&) const = default;
};

struct RestartLog {
  std::string site_text;
  std::vector<RestartEntry> entries;  // by restart
  int nice = 0;                       // the job's own, which Slurm forgets when we raise its priority
  // On the latest try that has one, with its cause and evidence alone: [sanity-verdict#0 hardware n2: gemm ...]
  JobVerdict verdict;
  int verdict_restart = 0;
  // The faults of the program for which the watch has ended a try: [sanity-stalls host,mismatch]
  std::vector<HangKind> stalls;

  // The entry of that try, if we ended it.
  const RestartEntry* ended(int restart) const;
  // Of the tries before this one, as far as we know: a try that Slurm ended by itself counts as one that ran.
  int script_starts_before(int restart) const;
  // The latest of those; -1 if there is none.
  int last_script_start_before(int restart) const;
  // The failures behind each restart that we caused before this try. Slurm's own count includes preemptions.
  std::vector<Findings> restarts_before(int restart) const;
  // Joins the reason to that of an entry for the same try.
  void record(const RestartEntry& entry);
};

RestartLog parse_restart_log(std::string_view admin_comment);
// Only the latest entries keep their reasons, so that the comment stays readable.
std::string format_restart_log(const RestartLog& restart_log);

}  // namespace sanity::inline core
