#include "engine/node/supervisor.hpp"

#include <csignal>

#include <gmock/gmock.h>

namespace sanity::engine {
namespace {

using testing::HasSubstr;

std::string says(const WorkerEvent& event) {
  return "echo '" + encode(event) + "' >&3; ";
}

const std::string two_gpus = says(DevicesFound{{{.label = "gpu0"}, {.label = "gpu1"}}});

std::string verifies(const std::string& check, const std::string& label) {
  return says(Measurement{.check = check, .device = {.label = label}, .outcome = Outcome::verified});
}

std::string waits(const std::string& label, bool on_device) {
  return says(Progress{.device = label, .check = "a", .phase = "product 3", .on_device = on_device});
}

Measurements supervise_script(const std::string& script, int hang_seconds = 600, const WaitLimit& limit = {}) {
  std::signal(SIGPIPE, SIG_IGN);
  return Worker({{"/bin/sh", "-c", script}}).supervise({.checks = {"a", "b"}, .hang_seconds = hang_seconds}, limit);
}

std::string outcomes(const Measurements& measurements) {
  std::vector<std::string> words;
  for (const Measurement& m : measurements)
    words.push_back(m.check + ":" + m.device.label + ":" + std::string(name_of(m.outcome)));
  return join(words, " ");
}

TEST(Supervisor, OneSilentGpuHasHungAndTheOtherKeepsItsResults) {
  const auto got = supervise_script(
      two_gpus + waits("gpu1", true) + verifies("a", "gpu0") + verifies("b", "gpu0") + "exec sleep 600", 2);
  EXPECT_EQ(outcomes(got), "a:gpu0:verified a:gpu1:hung b:gpu0:verified b:gpu1:not-applicable");
  EXPECT_EQ(got[1].detail, "in product 3 for 2 s");
}

TEST(Supervisor, AHangSaysWhetherTheDeviceWasShared) {
  const auto got = supervise_script(says(Progress{.on_device = true, .shared = true}) + "exec sleep 600", 2);
  EXPECT_EQ(got.at(0).outcome, Outcome::hung);
  EXPECT_TRUE(got.at(0).shared);
}

TEST(Supervisor, AStallOnTheHostIsNoHang) {
  EXPECT_EQ(outcomes(supervise_script(waits("", false) + "exec sleep 600", 1)), "a::checker-error b::checker-error");
}

TEST(Supervisor, AStoppedWorkerIsNoHang) {
  EXPECT_EQ(outcomes(supervise_script(waits("", true) + "kill -STOP $$", 2)), "a::checker-error b::checker-error");
}

TEST(Supervisor, ACrashKeepsWhatWasMeasuredAndQuotesTheLastWords) {
  const auto got =
      supervise_script(two_gpus + verifies("a", "gpu0") + waits("gpu1", true) + "echo oh no; kill -SEGV $$");
  EXPECT_EQ(outcomes(got), "a:gpu0:verified a:gpu1:checker-error b:gpu0:checker-error b:gpu1:checker-error");
  EXPECT_THAT(got[1].detail, testing::AllOf(HasSubstr("signal 11"), HasSubstr("oh no")));
}

TEST(Supervisor, ACleanExitWithoutResultsIsNoPass) {
  EXPECT_EQ(outcomes(supervise_script("true")), "a::checker-error b::checker-error");
}

TEST(Supervisor, NonsenseIsACheckerError) {
  EXPECT_THAT(supervise_script("echo '{' >&3; exec sleep 600").front().detail, HasSubstr("unreadable"));
}

TEST(Supervisor, TheDeadlineIsNoEvidenceOfAHang) {
  const auto got = supervise_script(waits("", true) + "exec sleep 600", 600, {.deadline = Clock::now()});
  EXPECT_EQ(outcomes(got), "a::checker-error b::checker-error");
}

TEST(Supervisor, AMissingWorkerIsNamed) {
  std::signal(SIGPIPE, SIG_IGN);
  const auto got = Worker({{"/nowhere/worker"}}).supervise({.checks = {"a"}, .hang_seconds = 600}, {});
  EXPECT_THAT(got.at(0).detail, HasSubstr("cannot run /nowhere/worker"));
}

}  // namespace
}  // namespace sanity::engine
