// Whatever the process is short of, the job goes on. Each case that changes the process runs in a child.
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <fstream>
#include <functional>

#include "tests/watch/counts.hpp"
#include "tests/watch/loaded_library.hpp"

namespace sanity::watch {
namespace {

constexpr int cannot_try = 77;

// A wait status: 0 if `holds` returned true there.
int in_child(const std::function<bool()>& holds) {
  const pid_t child = fork();
  if (child == 0) syscall(SYS_exit_group, holds() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

bool does_nothing(LoadedLibrary& nccl) {
  errno = EDOM;
  void* world = nccl.init();
  void* operation = nccl.collective(world);
  nccl.run(operation);
  nccl.finalize(world);
  return errno == EDOM && world == nullptr && operation == nullptr && nccl.mask == 0 && nccl.failures == 0;
}

bool counts_an_operation(LoadedLibrary& nccl) {
  nccl.run(nccl.collective(nccl.init()));
  return counts_of(nccl.memory().queues[0]) == Counts{1, 1, 1};
}

TEST(RankMemoryFile, IsSealedReservedAndClosedOnExec) {
  LoadedLibrary nccl;
  nccl.init();
  const int file = descriptors_named(nccl.watch).at(0);
  struct stat status{};
  fstat(file, &status);

  EXPECT_EQ(status.st_size, sizeof(RankMemory));
  EXPECT_GE(status.st_blocks * 512, status.st_size);
  EXPECT_EQ(fcntl(file, F_GET_SEALS) & (F_SEAL_SHRINK | F_SEAL_GROW), F_SEAL_SHRINK | F_SEAL_GROW);
  EXPECT_EQ(fcntl(file, F_GETFD), FD_CLOEXEC);
}

TEST(RankMemoryFile, HasTheFirstOfTheLaunchersRanksThatIsANumber) {
  LoadedLibrary nccl;
  const auto identified = [&] {
    setenv("RANK", "3x", 1);
    setenv("OMPI_COMM_WORLD_RANK", "12", 1);
    setenv("PMI_RANK", "13", 1);
    setenv("SLURM_PROCID", "0", 1);
    setenv("SLURM_STEP_NUM_TASKS", "99999999999", 1);
    nccl.init();
    const SharedIdentity& identity = nccl.memory().identity;
    return identity.launcher_rank == 12 && identity.task == 0 && identity.tasks == -1;
  };
  EXPECT_EQ(in_child(identified), 0);
}

TEST(Harmless, InAJobThatIsNotWatchedOrWhoseNameIsTooLong) {
  LoadedLibrary nccl;
  EXPECT_EQ(in_child([&] { return unsetenv(watch_variable) == 0 && does_nothing(nccl); }), 0);
  setenv(watch_variable, std::string(300, 'n').c_str(), 1);
  EXPECT_TRUE(does_nothing(nccl));
}

TEST(Harmless, UnderATinyLimitAndStillWhenItIsLifted) {
  LoadedLibrary nccl;
  for (const auto resource : {RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_AS}) {
    const auto limited = [&] {
      rlimit usual{};
      getrlimit(resource, &usual);
      const rlimit tiny{3, usual.rlim_max};
      return setrlimit(resource, &tiny) == 0 && does_nothing(nccl) && setrlimit(resource, &usual) == 0 &&
             does_nothing(nccl) && descriptors_named(nccl.watch).empty();
    };
    EXPECT_EQ(in_child(limited), 0) << "resource " << resource;
  }
}

TEST(Harmless, WithItsStandardStreamsClosed) {
  LoadedLibrary nccl;
  const auto closed = [&] {
    for (const int stream : {0, 1, 2}) close(stream);
    return counts_an_operation(nccl) && fcntl(0, F_GETFD) < 0 && fcntl(1, F_GETFD) < 0 && fcntl(2, F_GETFD) < 0;
  };
  EXPECT_EQ(in_child(closed), 0);
}

TEST(Harmless, WithAFullDevShm) {
  LoadedLibrary nccl;
  const int status = in_child([&] {
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("shm", "/dev/shm", "tmpfs", 0, "size=4k") != 0)
      _exit(cannot_try);
    const bool full = !(std::ofstream("/dev/shm/filler") << std::string(8192, 'x') << std::flush);
    return full && counts_an_operation(nccl);
  });
  if (WEXITSTATUS(status) == cannot_try) GTEST_SKIP() << "a mount namespace needs root";
  EXPECT_EQ(status, 0);
}

TEST(Harmless, InAChildWhichLetsGoOfItsParentsMemoryAndMayMakeItsOwn) {
  LoadedLibrary nccl;
  void* parents = nccl.init();
  const auto apart = [&] {
    return descriptors_named(nccl.watch).empty() && nccl.collective(parents) == nullptr && counts_an_operation(nccl);
  };
  EXPECT_EQ(in_child(apart), 0);
  EXPECT_EQ(nccl.memory().events, 0);
}

TEST(Harmless, InAChildOfAProgramThatHasReusedTheDescriptor) {
  LoadedLibrary nccl;
  void* world = nccl.init();
  const int file = descriptors_named(nccl.watch).at(0);
  dup2(STDERR_FILENO, file);

  EXPECT_NE(nccl.collective(world), nullptr);
  EXPECT_EQ(in_child([&] { return fcntl(file, F_GETFD) >= 0; }), 0);
  close(file);
}

// Any other call then kills the process. The clock is a system call only on machines whose vDSO cannot read it.
bool allow_only_the_tests_own_calls() {
  std::array<sock_filter, 6> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 3, 0),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 2, 0),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

std::int64_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

// That it imports no allocator and no lock is tested on the file itself, in test_install.py.
TEST(Harmless, BecauseEventsMakeNoSystemCallAndTouchNoNewPage) {
  for (const int version : {3, 4, 5}) {
    LoadedLibrary nccl(version);
    const int status = in_child([&] {
      void* world = nccl.init();
      const RankMemory& memory = nccl.memory();
      if (!allow_only_the_tests_own_calls()) _exit(cannot_try);
      nccl.run(nccl.collective(world));
      const std::int64_t faults = page_faults();
      for (int peer = 2; peer < 5002; ++peer) {
        nccl.run(nccl.collective(world));
        nccl.run(nccl.point_to_point(world, "Send", peer));
      }
      // That has used well over a hundred pages. A few faults are the test's own, which is a new process.
      return page_faults() - faults < 16 && memory.events == 30'003;
    });
    if (WEXITSTATUS(status) == cannot_try) GTEST_SKIP() << "this kernel has no seccomp filters";
    EXPECT_EQ(status, 0) << "version " << version;
  }
}

}  // namespace
}  // namespace sanity::watch
