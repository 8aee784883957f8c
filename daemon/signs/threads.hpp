// What /proc tells of a process's threads, without disturbing them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "base/text.hpp"

namespace sanity::daemon {

struct RankThread {
  pid_t tid = 0;
  fs::path folder;
  bool is_main = false;
};

// Where a thread that is not running has entered the kernel.
struct KernelEntry {
  long call = -1;  // the system call; negative for a page fault or a signal
  std::uint64_t sp = 0;
  std::uint64_t pc = 0;
};

fs::path folder_of_process(pid_t pid);
// The oldest first, which is the main thread.
std::vector<RankThread> threads_of(pid_t pid);

// 'R', 'S', 'D', 'T' and so on; 'X' if it has gone.
char state_of(const RankThread& thread);
std::optional<KernelEntry> kernel_entry_of(const RankThread& thread);
// Innermost first. Only root may read them.
Lines kernel_frames_of(const RankThread& thread);

}  // namespace sanity::daemon
