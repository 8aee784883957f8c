// The words for findings, and the one parser of those that are kept only as text: in Slurm's drain reasons and
// AdminComments, and in what release 0.1.0 stored. docs/reference/formats.md has the grammar.
#pragma once

#include "core/model/finding.hpp"

namespace sanity::inline core {

// "gemm gpu3 slow 512 TFLOP/s, peers 716"
std::string headline(const Finding& finding);
// The same after "n2: ", if a node answers for it. This is how a failure is noted in a job's restart log.
std::string headline_with_node(const Finding& finding);

// "sanity-check run --checks gemm --set gemm.seed=5", for a wrong result that has a seed; otherwise empty.
std::string command_to_reproduce(const Finding& finding);
// The detail of a wrong result that only the vote of like devices shows.
std::string outvoted_by(std::size_t devices);

// Sets the typed values of a finding that has only its check and verdict. Its summary() is then this text.
void parse_summary(std::string_view text, Finding& finding);
// The node, check, reason, reference and blame of either kind of headline, as far as it has them.
Finding parse_headline(std::string_view text);

struct DrainReason {
  Finding worst;
  std::size_t others = 0;  // the node's further failures
  bool brief = false;      // it leaves the device and the figures out, so that nodes that failed alike share it
  bool silent = false;     // the node did not answer, and no check failed. Only the parser sets it.
  bool certify = false;
  std::uint32_t job = 0;  // 0 for the idle sweep, and for a certification outside a job
  // Only the parser sets these.
  bool wrong_since = false;  // a later test of the drained node gave a wrong result
  std::string text;          // what we wrote, from the prefix to the brackets
  std::string added;         // what an administrator has put before or after that, such as a ticket's number
};

constexpr const char* stopped_answering = "stopped answering";
constexpr std::string_view drain_prefix = "sanity: ";
constexpr std::size_t max_drain_reason_bytes = 199;

std::string format_drain_reason(const DrainReason& reason);
// Nothing if somebody else drained the node. Its finding's check is empty if no check did. A wrong result has its seed,
// unless the reason is brief. Anything may follow our text, and only a ticket's number may come before it.
std::optional<DrainReason> parse_drain_reason(std::string_view text);
// The reason that Slurm shows for a drain of ours, changed so that it parses with `wrong_since`.
std::string with_wrong_result_since(std::string_view reason);

}  // namespace sanity::inline core
