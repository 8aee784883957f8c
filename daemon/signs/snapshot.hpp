// Copies of a thread's registers and stack. They are unwound later, so that no thread stands still while a file is
// read, and so that whatever parses the user's files is not a tracer with root's authority.
#pragma once

#include "daemon/signs/memory_map.hpp"
#include "daemon/signs/registers.hpp"
#include "daemon/signs/threads.hpp"

namespace sanity::daemon {

struct Snapshot {
  Registers registers;
  bool all_registers = false;  // if the thread was left alone, only its pc and sp are known
  std::uint64_t stack_start = 0;
  std::string stack;
};

struct SampledThread {
  RankThread thread;
  std::vector<Snapshot> snapshots;  // one is enough for as long as it sleeps in one place
  int samples = 0;
  int error = 0;  // why it could last not be interrupted
};

// Samples the thread once more, unless it has gone or is no longer the user's.
void add_sample(SampledThread& sampled, const MemoryMap& map, uid_t uid);

}  // namespace sanity::daemon
