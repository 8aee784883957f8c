// A record: all that one stage saw and did, as it is stored.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/config/config.hpp"
#include "core/judge/judge.hpp"
#include "core/model/exposure.hpp"
#include "core/model/job_verdict.hpp"
#include "core/policy/restart_log.hpp"
#include "core/protocol/work.hpp"

namespace sanity::inline core {

constexpr int record_format = 1;

// What one stage saw of one try of a job; a sweep and a retest have job 0. Only root writes records; a gate's holds
// what the job's owner told root.
struct Record {
  int format = record_format;
  std::uint32_t job = 0;
  int restart = 0;
  Stage stage = Stage::prolog;
  std::string node;       // the prolog's; for the other stages, the job's first
  std::int64_t time = 0;  // of the stage's start, in seconds since 1970
  double seconds = 0;
  bool gated = false;   // a gate is to follow the prolog
  Selection selection;  // the prolog's: the job's devices on this node
  Measurements measurements;
  Findings findings;
  JobAction action = JobAction::ran;
  std::string reason;                    // empty unless the checks failed
  std::vector<std::string> notes;        // what was done about it, or would have been
  std::string user;                      // the job's owner
  std::vector<std::string> drained;      // by this stage
  std::vector<std::string> spared;       // by the brake
  std::vector<std::string> dropped;      // nodes that failed, and that the job goes on without
  Findings suspects;                     // not proved, and worth an idle retest; each names a node and a check
  bool job_failed = false;               // the epilog's: a task or the script failed on this node, for whatever reason
  bool repaired = false;                 // a retest's: the node's devices get new baselines
  bool resumed = false;                  // a retest's or a sweep's: the node was returned to service
  JobVerdict verdict;                    // a postmortem's
  std::vector<std::string> crashed;      // nodes that died under the job
  std::uint32_t array = 0;               // if the stage knew the job to be a task of an array: that array's id
  std::string task;                      // and its index there
  Exposures exposures;                   // of the devices that gave a wrong result
  std::vector<std::string> would_drain;  // where the checks only observe: the nodes that enforcing would have drained
  JobAction would_do = JobAction::ran;   // and what it would have done with the job
  std::string by;                // the administrator who resumed or repaired the node; empty if nobody did it by hand
  std::string comment;           // theirs, such as a ticket's number
  Remedy remedy = Remedy::none;  // that was carried out on the node
  bool told_before = false;      // not stored: an earlier stage has notified the site of the same failure
};

// "Drained: n1, n2."
std::string note_on(std::string_view what, const std::vector<std::string>& nodes);
inline std::string note_of_drains(const Record& record) {
  return note_on("Drained", record.drained);
}

std::string encode(const Record& record);
// Throws std::exception on anything malformed.
Record decode_record(std::string_view text);

}  // namespace sanity::inline core
