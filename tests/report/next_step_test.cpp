#include "report/next_step.hpp"

#include <gmock/gmock.h>

#include "core/judge/kernel_log/sighting.hpp"
#include "core/model/occupant.hpp"

namespace sanity::report {
namespace {

class DrainedNode : public testing::Test {
 protected:
  // "ACTION: TEXT"
  std::string step(Finding finding, const Readings& readings = {}) {
    finding.node = "n1";
    finding.verdict = finding.reason == Reason::slow ? Verdict::slow : Verdict::fault;
    const store::NodeIncident evidence{
        .node = "n1", .findings = {finding}, .measurements = {{.check = finding.check, .readings = readings}}};
    fault.evidence = &evidence;
    const NextStep next = step_for_drain(fault);
    fault.evidence = nullptr;
    return std::string(name_of(next.action)) + ": " + next.text;
  }

  static testing::Matcher<std::string> says(const std::string& action, const std::string& words) {
    return testing::AllOf(testing::StartsWith(action + ": "), testing::HasSubstr(words));
  }

  FaultCase fault{.node = "n1"};
  Finding of_gpu{.check = "gpu", .device = "gpu3", .reason = Reason::unhealthy};
  Reading gpu{"gpu3", {}, {{"bus_id", "0000:41:00.0"}}};
};

TEST_F(DrainedNode, TheDriversRemedyComesFirstAndIsNotAdvisedTwice) {
  of_gpu.remedy = Remedy::gpu_reset;
  EXPECT_THAT(step(of_gpu, {gpu}), says("reset", "'nvidia-smi --gpu-reset -i 0000:41:00.0'"));
  store::NodeIncident tried{.remedy = Remedy::gpu_reset};
  fault.remedy = &tried;
  EXPECT_THAT(step(of_gpu, {gpu}), says("reboot", "A GPU reset was carried out already"));
  tried.remedy = Remedy::reboot;
  EXPECT_THAT(step(of_gpu, {gpu}), says("reseat", "'sanity-check history n1 --rma'"));
}

TEST_F(DrainedNode, AGpusReadingsTellSeatingFromPowerAndCooling) {
  gpu.numbers = {{"pcie_width", 8}, {"max_pcie_width", 16}};
  EXPECT_THAT(step(of_gpu, {gpu}), says("reseat", "reseat gpu3"));
  gpu.numbers = {{"off_bus", 1}};
  EXPECT_THAT(step(of_gpu, {gpu}), says("reboot", "have gpu3 reseated"));
  of_gpu.reason = Reason::hardware_slowdown;
  gpu.numbers = {{"sustained_reasons", 0x88}};
  EXPECT_THAT(step(of_gpu, {gpu}), says("power", "power cables of gpu3"));
  gpu.numbers = {{"sustained_reasons", 0x48}};
  EXPECT_THAT(step(of_gpu, {gpu}), says("cooling", "heat sink of gpu3"));
}

TEST_F(DrainedNode, ALeftoverProcessNeedsNoRepairHoweverOftenItComes) {
  write_occupants({{.pid = 7, .bytes = 1, .user = "bo"}, {.pid = 4711, .bytes = 1 << 30, .user = "ann"}}, gpu);
  of_gpu.reason = Reason::not_ready;
  fault.repeat_offender = "drained 3 times in 30 days";
  EXPECT_THAT(step(of_gpu, {gpu}), testing::AllOf(says("end-process", "End process 4711 of ann"),
                                                  testing::EndsWith("'sanity-check resume n1'.")));
}

TEST_F(DrainedNode, AKernelMessageHasTheStepOfItsCauseAndNotOfItsEcho) {
  const LogState log{
      .sightings = {{.code = "xid154", .next_step = "Reset.", .verdict = EventVerdict::drain, .role = EventRole::echo},
                    {.code = "xid54", .next_step = "Check the cables.", .verdict = EventVerdict::drain}}};
  EXPECT_THAT(step({.check = "kernel-log"}, as_readings(log)), says("kernel-log", "For Xid 54: Check the cables."));
  EXPECT_THAT(step({.check = "kernel-log"}), says("kernel-log", "sanity-check explain"));
}

TEST_F(DrainedNode, TheHostsScriptsMountsAndMemoryEachHaveTheirOwn) {
  const Readings host = {{"mc0", {{"uncorrected", 2}}, {{"kind", "controller"}, {"dimms", "A1"}}},
                         {"/data", {}, {{"kind", "mount"}}},
                         {"nhc", {}, {{"kind", "script"}}}};
  EXPECT_THAT(step({.check = "host", .detail = "nhc exited 1"}, host), says("script", "script nhc"));
  EXPECT_THAT(step({.check = "host", .detail = "/data hangs"}, host), says("mount", "/data"));
  EXPECT_THAT(step({.check = "host", .detail = "uncorrected memory errors"}, host), says("host-memory", "A1"));
}

TEST_F(DrainedNode, ASlowNetworkIsACableAndASlowProductIsCooling) {
  EXPECT_THAT(step({.check = "allreduce", .reason = Reason::slow}), says("cable", "--wait"));
  EXPECT_THAT(step({.check = "fabric", .device = "mlx5_2:1"}), says("cable", "mlx5_2:1"));
  EXPECT_THAT(step({.check = "pcie", .device = "gpu1", .reason = Reason::slow}), says("reseat", "gpu1"));
  EXPECT_THAT(step({.check = "gemm", .reason = Reason::slow, .missed = ReferenceKind::floor}),
              says("cooling", "the floor is too high"));
}

TEST_F(DrainedNode, AWrongResultNeverGetsAPlainResume) {
  Finding wrong{.check = "gemm", .reason = Reason::wrong_result};
  EXPECT_THAT(step(wrong),
              says("replace", "'sanity-check resume --repaired n1'; without one, only --despite-wrong-result"));
  wrong.drill = "wrong-gemm";
  EXPECT_THAT(step(wrong), says("end-drill", "'sanity-check resume --despite-wrong-result n1'"));
  fault.reason.wrong_since = true;
  EXPECT_THAT(step({.check = "gemm", .reason = Reason::slow}), says("replace", "--repaired"));
}

TEST_F(DrainedNode, WithoutEvidenceTheReasonDecides) {
  const auto action = [&](const char* reason) {
    fault.reason = parse_drain_reason(reason).value();
    return step_for_drain(fault).action;
  };
  EXPECT_EQ(action("sanity: sdc gpu0 wrong result: bit 3, seed 5 (job 7)"), NextAction::replace);
  EXPECT_EQ(action("sanity: gemm gpu0 slow 512 TFLOP/s, peers 716 (job 7)"), NextAction::cooling);
  EXPECT_EQ(action("sanity: host stopped answering (job 7)"), NextAction::console);
  EXPECT_EQ(action("sanity: of a later release (job 7)"), NextAction::retest);
}

}  // namespace
}  // namespace sanity::report
