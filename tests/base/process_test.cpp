#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fcntl.h>
#include "base/file_lock.hpp"
#include "base/log.hpp"
#include "base/statistics.hpp"
#include "base/subprocess.hpp"
#include "tests/support/scratch.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;

Launch shell(const std::string& script) {
  return {.arguments = {"/bin/sh", "-c", script}, .lifetime = Lifetime::own_group};
}

TEST(Process, AChildHasOnlyTheDescriptorsAndVariablesThatItIsGiven) {
  for (const bool without_fork : {false, true}) {
    const Descriptor leaky(dup2(STDERR_FILENO, 9));
    Launch launch = shell("test ! -e /proc/self/fd/9 && echo \"$A $HOME\"");
    launch.environment = {{"A", "b c"}};
    launch.without_fork = without_fork;
    EXPECT_EQ(Subprocess(launch, 60s).finish().output(), "b c \n");
  }
}

TEST(Process, AChildInheritsNothingOnAKernelWithoutCloseRange) {
  const auto on_old_kernel = [] {
    std::array<sock_filter, 4> refusal = {
        {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 436, 0, 1),
         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{refusal.size(), refusal.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
      return 77;
    }
    // More than one reading of /proc/self/fd holds.
    for (int number = 3; number < 600; ++number) dup2(STDERR_FILENO, number);
    Launch launch = shell("echo /proc/self/fd/*");
    launch.descriptors = {{STDOUT_FILENO, STDOUT_FILENO}};
    return Process(launch).wait_for(60s).value();
  };
  Subprocess child({.work = on_old_kernel}, 60s);
  if (child.finish().status() == W_EXITCODE(77, 0)) GTEST_SKIP() << "seccomp is not to be had here";
  // The last is the shell's own, for the folder.
  EXPECT_EQ(child.output(), "/proc/self/fd/0 /proc/self/fd/1 /proc/self/fd/2 /proc/self/fd/3\n");
}

TEST(Process, AProgramThatCannotBeRunIsToldFromOneThatFails) {
  EXPECT_EQ(Subprocess({{"/no/such/program"}}, 60s).finish().start_error(), ENOENT);
  EXPECT_EQ(Subprocess(shell("exit 127"), 60s).finish().start_error(), 0);
}

TEST(Process, WithVforkAProgramThatCannotBeRunThrowsAtOnce) {
  EXPECT_THROW(spawn({.arguments = {"/no/such/program"}, .without_fork = true}), std::system_error);
}

TEST(Process, AForkedChildLogsUnderItsParentsName) {
  const auto say = [] { return syslog(LOG_DEBUG, "a test"), 0; };
  const auto parent = [&] {
    open_log("our-name", LOG_PERROR);
    return Process({.descriptors = {{STDERR_FILENO, STDOUT_FILENO}}, .work = say}).wait_for(60s).value();
  };
  EXPECT_EQ(Subprocess({.work = parent}, 60s).finish().output(), "our-name: a test\n");
}

TEST(Subprocess, KeepsOutputOfAnyLengthApartFromErrors) {
  Subprocess command(shell("head -c 300000 /dev/zero; echo first >&2; echo last >&2; exit 3"), 60s, true);
  EXPECT_EQ(describe_status(command.finish().status().value()), "exited with status 3");
  EXPECT_EQ(command.output().size(), 300'000U);
  EXPECT_EQ(command.last_line(), "last");
}

TEST(Subprocess, KeepsAllThatALargePipeStillHeldAtTheExit) {
  const auto fill = [] {
    const bool large = fcntl(STDOUT_FILENO, F_SETPIPE_SZ, 1 << 20) > 0;
    return large && write_all(STDOUT_FILENO, std::string(1'000'000, 'x')) ? 0 : 1;
  };
  Subprocess command({.work = fill}, 60s);
  siginfo_t ended{};
  waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT);
  if (command.finish().status() != 0) GTEST_SKIP() << "this machine allows no such pipe";
  EXPECT_EQ(command.output().size(), 1'000'000U);
}

TEST(Subprocess, OneThatNeverStopsWritingMeetsItsDeadline) {
  Subprocess command(shell("exec yes"), 200ms, false, 4096);
  EXPECT_EQ(command.finish().status(), std::nullopt);
  EXPECT_LE(command.output().size(), 4096U);
}

TEST(Detached, AnswersWholeOrNotAtAll) {
  EXPECT_EQ(ask_detached([] { return std::string(200'000, 'x'); }, 60s).value().size(), 200'000U);
  EXPECT_EQ(ask_detached([] { return std::string(); }, 60s), "");
  EXPECT_EQ(ask_detached([]() -> std::string { throw std::runtime_error("no"); }, 60s), std::nullopt);
  EXPECT_EQ(ask_detached([] { return std::to_string(pause()); }, 50ms), std::nullopt);
}

TEST(FileLock, HasOneHolderAtATime) {
  const Scratch folder;
  FileLock first(folder.path() / "lock", 0s);
  EXPECT_TRUE(first.held());
  EXPECT_FALSE(FileLock(folder.path() / "lock", 0s).held());
  first = {};
  EXPECT_TRUE(FileLock(folder.path() / "lock", 0s).held());
}

TEST(Statistics, AQuantileLeavesGapsOutAndFallsBetweenValuesAsAsked) {
  const std::vector<double> values = {40, NAN, 10, 30, 20};
  EXPECT_EQ(median(values), 25);
  EXPECT_EQ(median(values, Between::lower), 20);
  EXPECT_EQ(median(values, Between::nearer), 30);
  EXPECT_EQ(quantile(values, 1), 40);
  EXPECT_TRUE(std::isnan(median({})));
}

}  // namespace
}  // namespace sanity
