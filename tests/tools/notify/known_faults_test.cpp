#include "tools/notify/known_faults.hpp"

#include <gmock/gmock.h>

#include "tests/support/scratch.hpp"

namespace sanity::notify {
namespace {

class KnownFaultsOfANode : public testing::Test {
 protected:
  static Finding gemm(Verdict verdict, Reason reason = Reason::none, const std::string& device = "gpu3") {
    return {.check = "gemm", .node = "n1", .device = device, .verdict = verdict, .reason = reason};
  }

  // Each record is another job's, a second after the last.
  bool is_news(const Finding& finding, Record record = {}) {
    record.job = ++jobs;
    record.time = jobs;
    record.findings = {finding};
    if (record.node.empty()) record.node = "n1";
    for (Measurement& measurement : record.measurements) measurement.node = "n1";
    return enter_faults(root.path(), record);
  }

  Scratch root;
  std::uint32_t jobs = 0;
  const Finding slow = gemm(Verdict::slow, Reason::slow);
  const Finding pass = gemm(Verdict::pass);
};

TEST_F(KnownFaultsOfANode, OnlyAWorseFailureOrADrainIsNews) {
  EXPECT_TRUE(is_news(gemm(Verdict::fault, Reason::not_ready)));
  EXPECT_TRUE(is_news(slow));
  EXPECT_FALSE(is_news(slow));
  EXPECT_FALSE(is_news(gemm(Verdict::slow, Reason::slow, "gpu4")));
  EXPECT_TRUE(is_news(slow, {.action = JobAction::held}));
  EXPECT_FALSE(is_news(slow, {.action = JobAction::held}));
  EXPECT_TRUE(is_news(gemm(Verdict::fault, Reason::hung)));
  EXPECT_TRUE(is_news(gemm(Verdict::fault, Reason::wrong_result)));
  EXPECT_FALSE(is_news(gemm(Verdict::fault, Reason::device_error)));
  EXPECT_TRUE(is_news(slow, {.drained = {"n1"}}));
}

TEST_F(KnownFaultsOfANode, OnlyAPassOfTheSameDeviceClearsOne) {
  is_news(slow);
  is_news(gemm(Verdict::pass, Reason::none, "gpu0"));
  is_news(gemm(Verdict::inconclusive));
  is_news({.check = "host", .node = "n1", .verdict = Verdict::pass});
  EXPECT_FALSE(is_news(slow));
  EXPECT_FALSE(is_news(pass));
  EXPECT_TRUE(is_news(slow));
}

TEST_F(KnownFaultsOfANode, AJobOnAnotherGpuDoesNotClearALeftover) {
  const Finding held{
      .check = "gpu", .node = "n1", .device = "gpu3", .verdict = Verdict::fault, .reason = Reason::not_ready};
  const Finding free{.check = "gpu", .node = "n1", .verdict = Verdict::pass};
  const auto look = [](int own) { return Measurements{{.check = "gpu", .readings = {{"gpu3", {{"own", own}}}}}}; };
  is_news(held);
  is_news(free, {.measurements = look(0)});
  is_news(free, {.stage = Stage::epilog, .measurements = look(1)});
  EXPECT_FALSE(is_news(held));
  is_news(free, {.measurements = look(1)});
  EXPECT_TRUE(is_news(held));
}

TEST_F(KnownFaultsOfANode, AStageWithoutTheScriptDoesNotClearItsFailure) {
  const auto host = [](Verdict verdict) { return Finding{.check = "host", .node = "n1", .verdict = verdict}; };
  const auto ran = [](const char* name, int status) {
    const Reading script{name, {{"status", status}}, {{"kind", "script"}, {"state", "exited"}}};
    return Record{.measurements = {{.check = "host", .readings = {script}}}};
  };
  is_news(host(Verdict::fault), ran("diag", 226));
  is_news(host(Verdict::pass), ran("nhc", 0));
  EXPECT_FALSE(is_news(host(Verdict::fault), ran("diag", 226)));
  is_news(host(Verdict::pass), ran("diag", 0));
  EXPECT_TRUE(is_news(host(Verdict::fault), ran("diag", 226)));
}

TEST_F(KnownFaultsOfANode, APrologDoesNotClearWhatOnlyPeersShow) {
  EXPECT_TRUE(is_news(slow, {.stage = Stage::confirm, .node = "n5"}));
  is_news(pass);
  EXPECT_FALSE(is_news(slow, {.stage = Stage::confirm, .node = "n6"}));
  is_news(pass, {.stage = Stage::retest});
  EXPECT_TRUE(is_news(slow, {.stage = Stage::confirm, .node = "n6"}));
}

TEST_F(KnownFaultsOfANode, ADrillHidesNoRealFault) {
  Finding drill = gemm(Verdict::fault, Reason::wrong_result);
  drill.drill = "wrong-gemm";
  EXPECT_TRUE(is_news(drill));
  EXPECT_FALSE(is_news(drill));
  EXPECT_TRUE(is_news(slow));
}

TEST_F(KnownFaultsOfANode, AResumeClearsWhatCameBeforeIt) {
  is_news(slow);
  start_afresh(root.path(), {.node = "n1", .time = 0, .resumed = true});
  EXPECT_FALSE(is_news(slow));
  start_afresh(root.path(), {.node = "n1", .time = jobs, .resumed = true});
  EXPECT_TRUE(is_news(slow));
}

TEST_F(KnownFaultsOfANode, OneThatNoJobHasMetForAWeekOrIsDamagedIsForgotten) {
  const auto age = [&](int days) {
    for (const auto& file : fs::directory_iterator(root.path() / "notified/nodes/n1"))
      fs::last_write_time(file, file.last_write_time() - std::chrono::days(days));
  };
  is_news(slow);
  for (int i = 0; i < 2; ++i) {
    age(6);
    EXPECT_FALSE(is_news(slow));
  }
  age(8);
  EXPECT_TRUE(is_news(slow));
  root.write("notified/nodes/n1/fault.gemm.gpu3.slow", "{");
  EXPECT_TRUE(is_news(slow));
}

TEST_F(KnownFaultsOfANode, AFailureOfNoNodeIsKnownByItsSuspects) {
  Finding fabric{.check = "allreduce", .verdict = Verdict::slow, .blame = Blame::fabric};
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(is_news(fabric, {.stage = Stage::confirm}));
  fabric.suspects = {"n2", "n3"};
  EXPECT_TRUE(is_news(fabric, {.stage = Stage::confirm}));
  EXPECT_FALSE(is_news(fabric, {.stage = Stage::confirm}));
}

}  // namespace
}  // namespace sanity::notify
