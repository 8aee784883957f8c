// The verdict on a try of a job that failed: the hardware, the program, or no cause that could be found.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/names.hpp"

namespace sanity::inline core {

// Of two verdicts on one try, the later cause here stands.
enum class JobCause : std::uint8_t { none, unknown, preemption, program, hardware, node_failure };
SANITY_NAMES(JobCause, "none", "unknown", "preemption", "program", "hardware", "node-failure")

constexpr bool is_hardware(JobCause cause) {
  return cause >= JobCause::hardware;
}

struct JobVerdict {
  JobCause cause = JobCause::none;  // `none` where there is no verdict
  std::vector<std::string> nodes;   // where the cause showed; several if the evidence does not tell them apart
  std::string device;               // a label, or empty
  std::string evidence;             // one line: "n2: gemm gpu3 wrong result: ..."
  std::string advice;               // what the job's owner should do next

  // "the hardware failed: n2: gemm gpu3 wrong result: ..."
  std::string headline() const {
    constexpr auto leads =
        std::to_array<std::string_view>({"", "no cause was found", "the job was preempted", "the program failed",
                                         "the hardware failed", "a node failed"});
    return std::string(leads.at(static_cast<std::size_t>(cause))) + (evidence.empty() ? "" : ": ") + evidence;
  }
};

}  // namespace sanity::inline core
