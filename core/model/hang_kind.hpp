// What is at the root of a job's waits.
#pragma once

#include <cstdint>

#include "base/names.hpp"

namespace sanity::inline core {

enum class HangKind : std::uint8_t {
  none,
  idle,       // no rank waits in NCCL, and none calls it
  unwatched,  // a rank that does not report
  host,       // it has not enqueued what the others wait in
  stopped,    // its process is, by a signal or a debugger
  gpu,        // its GPU is in other work
  network,    // all have started, and none finishes
  deadlock,   // ranks wait for each other, in different queues
  mismatch,   // the ranks' operations differ
  dead_process,
  dead_node,
};
SANITY_NAMES(HangKind, "none", "idle", "unwatched", "host", "stopped", "gpu", "network", "deadlock", "mismatch",
             "dead-process", "dead-node")

// Once root's tests have cleared the hardware.
constexpr bool is_programs_fault(HangKind kind) {
  return kind != HangKind::none && kind != HangKind::unwatched && kind != HangKind::network &&
         kind != HangKind::dead_node;
}

}  // namespace sanity::inline core
