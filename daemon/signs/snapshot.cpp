#include "daemon/signs/snapshot.hpp"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <future>
#include <thread>

#include "base/clock.hpp"
#include "daemon/signs/owner.hpp"

namespace sanity::daemon {
namespace {

constexpr std::uint64_t most_stack_bytes = 256 << 10;
// A function that calls no other may keep registers this far below sp.
constexpr std::uint64_t red_zone_bytes = 128;
constexpr auto stop_patience = 100ms;

// The kernel takes these up again unnoticed. Others, such as epoll_wait or a socket's read, can fail with EINTR or
// return short, which not every program expects.
constexpr auto resumed_calls = std::to_array<long>({
    SYS_futex,
    SYS_nanosleep,
    SYS_clock_nanosleep,
    SYS_ppoll,
    SYS_pselect6,
    SYS_wait4,
    SYS_waitid,
    SYS_sched_yield,
    SYS_restart_syscall,
#ifdef SYS_poll
    SYS_poll,
    SYS_select,
    SYS_pause,
#endif
});

bool may_interrupt(char state, const std::optional<KernelEntry>& entry) {
  if (state == 'D') return false;
  return state == 'T' || !entry || std::ranges::count(resumed_calls, entry->call) > 0;
}

void copy_stack(pid_t tid, const MemoryMap& map, Snapshot& snapshot) {
  const std::uint64_t sp = snapshot.registers.numbered.at(sp_register);
  // The main thread's may have grown below its mapping since that was read.
  const auto mapping = std::ranges::upper_bound(map, sp, {}, &Mapping::end);
  if (mapping == map.end()) return;
  snapshot.stack_start = std::max(sp - red_zone_bytes, std::min(sp, mapping->start));
  snapshot.stack = copy_memory(tid, snapshot.stack_start, std::min(mapping->end - sp, most_stack_bytes));
}

// The signal that the thread was about to take, or 0; nothing if it has not stopped. The stop is left uncollected,
// since only then does the kernel still deliver that signal should we die.
std::optional<long> await_stop(pid_t tid) {
  for (const auto deadline = Clock::now() + stop_patience; Clock::now() < deadline; std::this_thread::sleep_for(20us)) {
    siginfo_t stop{};
    if (waitid(P_PID, tid, &stop, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) break;
    if (stop.si_pid == 0) continue;
    if (stop.si_code != CLD_TRAPPED) break;
    return stop.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_status;
  }
  return std::nullopt;
}

// Returns 0, or why it failed. A seized thread gets no SIGSTOP, and one that was stopped before stays so.
int interrupt_and_copy(pid_t tid, const MemoryMap& map, Snapshot& snapshot) {
  if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0 || ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) != 0)
    return errno;
  const auto signal = await_stop(tid);
  if (!signal) return ETIMEDOUT;
  user_regs_struct all{};
  iovec into{&all, sizeof(all)};
  snapshot.all_registers = ptrace(PTRACE_GETREGSET, tid, long{NT_PRSTATUS}, &into) == 0 && into.iov_len == sizeof(all);
  if (snapshot.all_registers) {
    snapshot.registers = to_registers(all);
    copy_stack(tid, map, snapshot);
  }
  ptrace(PTRACE_DETACH, tid, nullptr, *signal);
  return snapshot.all_registers ? 0 : ENOEXEC;
}

Snapshot copy_undisturbed(pid_t tid, const KernelEntry& entry, const MemoryMap& map) {
  Snapshot snapshot{.registers = {entry.pc, {{sp_register, entry.sp}}}};
  copy_stack(tid, map, snapshot);
  return snapshot;
}

bool is_same_place(const Snapshot& one, const Snapshot& other) {
  return one.registers.pc == other.registers.pc && one.stack_start == other.stack_start && one.stack == other.stack;
}

}  // namespace

void add_sample(SampledThread& sampled, const MemoryMap& map, uid_t uid) {
  const RankThread& thread = sampled.thread;
  const char state = state_of(thread);
  if (state == 'Z' || !belongs_to(thread.folder, uid)) return;
  const auto entry = kernel_entry_of(thread);
  Snapshot snapshot = entry ? copy_undisturbed(thread.tid, *entry, map) : Snapshot();
  if (entry && !sampled.snapshots.empty() && is_same_place(sampled.snapshots.back(), snapshot)) {
    ++sampled.samples;
    return;
  }
  // One that is busy in a driver is not waited for twice.
  if (may_interrupt(state, entry) && sampled.error != ETIMEDOUT) {
    // A thread that has not stopped cannot be detached from, but the end of the thread that traces it lets it go.
    sampled.error = std::async(std::launch::async, [&] { return interrupt_and_copy(thread.tid, map, snapshot); }).get();
  }
  // It may have run a set-user-ID program meanwhile.
  if ((!entry && !snapshot.all_registers) || !belongs_to(thread.folder, uid)) return;
  sampled.snapshots.push_back(std::move(snapshot));
  ++sampled.samples;
}

}  // namespace sanity::daemon
