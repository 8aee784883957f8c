#include "core/policy/claims.hpp"

#include <gmock/gmock.h>

#include "core/policy/decision.hpp"
#include "core/policy/suspects.hpp"

namespace sanity {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

class Claims : public testing::Test {
 protected:
  Findings claims(const Finding& reported) const { return as_claims({reported}, plan, nodes); }

  static Finding roots(const std::string& node, Verdict verdict) {
    return {.check = "gemm", .node = node, .verdict = verdict};
  }

  Plan plan{.node_checks = {"gemm"},
            .collectives = {"allreduce", "storage"},
            .mode = Mode::enforce,
            .max_restarts = 2,
            .requeue_to_head = true};
  std::vector<std::string> nodes = {"n1", "n2"};
  Finding wrong{
      .check = "gemm", .node = "n2", .verdict = Verdict::fault, .reason = Reason::wrong_result, .detail = "bit 3"};
};

TEST_F(Claims, OnlyTheJobsOwnChecksAndNodesCanBeNamed) {
  EXPECT_THAT(claims({.check = "burn", .node = "n1"}), IsEmpty());
  const Finding foreign = claims({.check = "gemm", .node = "n9", .suspects = {"n1", "n8"}}).at(0);
  EXPECT_EQ(foreign.node, "");
  EXPECT_THAT(foreign.suspects, ElementsAre("n1"));
}

TEST_F(Claims, RootAcquitsOnlyByMeasuringTheAccusedNode) {
  EXPECT_THAT(standing_claims(claims(wrong), {roots("n1", Verdict::inconclusive), roots("n2", Verdict::pass)}),
              IsEmpty());
  for (const Verdict unmeasured : {Verdict::inconclusive, Verdict::skipped}) {
    EXPECT_EQ(standing_claims(claims(wrong), {roots("n1", Verdict::pass), roots("n2", unmeasured)}).size(), 1U);
  }
  EXPECT_EQ(standing_claims(claims(wrong), {}).size(), 1U);
}

TEST_F(Claims, OneThatStandsMovesTheJobButDrainsNothingAndJumpsNoQueue) {
  const Decision decision = decide(standing_claims(claims(wrong), {}), plan, {.usable_nodes = nodes});
  EXPECT_EQ(decision.action, JobAction::requeued);
  EXPECT_THAT(decision.avoid, ElementsAre("n2"));
  EXPECT_THAT(decision.drains, IsEmpty());
  EXPECT_FALSE(decision.to_head);
}

TEST_F(Claims, TheReasonThatReachesAnAdministratorIsRoots) {
  Findings findings = {roots("n1", Verdict::slow)};
  const Finding storage{.check = "storage", .verdict = Verdict::fault, .detail = "wake up"};
  findings.push_back(standing_claims(claims(storage), findings).at(0));
  EXPECT_EQ(decide(findings, plan, {}).reason, "n1: gemm, +1 more");
}

TEST_F(Claims, ASuspicionNeedsACheckThatRootRan) {
  EXPECT_THAT(suspects_after({roots("n2", Verdict::pass)}, claims(wrong), nodes),
              ElementsAre(Field(&Finding::node, "n2")));
  EXPECT_THAT(suspects_after({}, claims(wrong), nodes), IsEmpty());
}

TEST_F(Claims, LoadCanHangALinkButMakesNoWrongResultAndStallsNoGpu) {
  const auto can_cause = [](const char* check, bool on_gpu, Reason reason) {
    return load_can_cause(
        {.check = check, .device = "gpu0", .verdict = Verdict::fault, .reason = reason, .on_gpu = on_gpu});
  };
  EXPECT_TRUE(can_cause("rails", false, Reason::hung)) << "a site may name an interface gpu0";
  EXPECT_TRUE(can_cause("allreduce", false, Reason::device_error));
  EXPECT_FALSE(can_cause("allreduce", false, Reason::wrong_result));
  EXPECT_FALSE(can_cause("burn", true, Reason::hung));
}

}  // namespace
}  // namespace sanity
