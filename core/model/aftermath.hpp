// What one node can tell of how a job ended there.
#pragma once

#include <cstdint>
#include <vector>

#include "base/names.hpp"

namespace sanity::inline core {

// Of each step, a node notes the first task that was killed and the first that failed by itself.
struct TaskFailure {
  int status = 0;  // as from waitpid
  std::uint32_t step = 0;
  std::uint32_t rank = 0;
  std::int64_t milliseconds = 0;  // since 1970
};

// A node that has `left` the job may have another by now, so nothing is measured there.
enum class Presence : std::uint8_t { held, left, rebooted };
SANITY_NAMES(Presence, "held", "left", "rebooted")

struct Aftermath {
  Presence presence = Presence::held;
  std::vector<TaskFailure> failures;  // the latest
  int oom_kills = 0;                  // of the job's processes, at its memory limit
};

}  // namespace sanity::inline core
