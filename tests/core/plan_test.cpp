#include "core/policy/plan.hpp"

#include <gmock/gmock.h>

namespace sanity {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

Plan plan_for(const Policy& policy, const Request& request, int restart_count = 0) {
  return make_plan({.policy = policy}, request, "train", restart_count);
}

TEST(Plan, AUsersListAddsToTheSitesDefaults) {
  const Plan plan = plan_for({.default_checks = {"gemm"}}, {.checks = {"allreduce"}});
  EXPECT_THAT(plan.node_checks, ElementsAre("gemm"));
  EXPECT_THAT(plan.collectives, ElementsAre("allreduce"));
}

TEST(Plan, NoneDropsTheDefaultsButNotWhatIsRequired) {
  const Plan plan = plan_for({.default_checks = {"allreduce"}, .required_checks = {"gemm"}}, {.drop_defaults = true});
  EXPECT_THAT(plan.node_checks, ElementsAre("gemm"));
  EXPECT_TRUE(plan.collectives.empty());
}

TEST(Plan, AJobThatAskedForNothingGetsAGateOnlyForACollective) {
  EXPECT_FALSE(plan_for({.default_checks = {"gemm"}}, {}).has_gate());
  EXPECT_TRUE(plan_for({.default_checks = {"allreduce"}}, {}).has_gate());
  EXPECT_TRUE(plan_for({}, {.checks = {"gemm"}}).has_gate());
}

TEST(Plan, WhenRestartDefersTheUsersChecksAndNotTheSites) {
  const Request request{.checks = {"allreduce"}, .when = When::restart};
  const Plan first = plan_for({.default_checks = {"gemm"}}, request, 0);
  EXPECT_THAT(first.node_checks, ElementsAre("gemm"));
  EXPECT_FALSE(first.has_gate());
  EXPECT_THAT(plan_for({}, request, 1).collectives, ElementsAre("allreduce"));
}

TEST(Plan, AJobsOptionsOverrideThePolicyOneByOne) {
  const Plan plan = plan_for({.on_fail = OnFail::stop, .max_restarts = 3, .timeout = 5min}, {.max_restarts = 0});
  EXPECT_EQ(plan.on_fail, OnFail::stop);
  EXPECT_EQ(plan.max_restarts, 0);
  EXPECT_EQ(plan.timeout, 5min);
}

TEST(Plan, ARequestIsCutDownToTheSitesAllowanceAndToldSo) {
  const Policy policy{.allowance = {{{"gemm"}}, 3, 5min, {{"gemm.extra-products", 10}}}};
  const Plan plan = plan_for(
      policy, {.checks = {"gemm", "sdc"}, .max_restarts = 9, .timeout = 1h, .settings = {{"gemm.extra-products", 99}}});
  EXPECT_THAT(plan.node_checks, ElementsAre("gemm"));
  EXPECT_EQ(std::tuple(plan.max_restarts, plan.timeout.count(), plan.settings.begin()->second), std::tuple(3, 300, 10));
  EXPECT_EQ(plan.notes.size(), 4U);
}

TEST(Plan, APartitionHasItsOwnPolicy) {
  const Config config{.partitions = {{"debug", {.mode = Mode::observe}}}};
  EXPECT_EQ(make_plan(config, {}, "debug", 0).mode, Mode::observe);
  EXPECT_EQ(make_plan(config, {}, "train", 0).mode, Mode::enforce);
}

TEST(Plan, NoOptionWeakensARequiredCheck) {
  const Plan plan =
      plan_for({.required_checks = {"allreduce"}},
               {.on_fail = OnFail::warn, .settings = {{"allreduce.size", 1024}, {"gemm.extra-products", 5}}});
  EXPECT_EQ(plan.on_required_fail, OnFail::requeue);
  EXPECT_THAT(plan.settings, ElementsAre(testing::Pair("gemm.extra-products", 5)));
}

}  // namespace
}  // namespace sanity
