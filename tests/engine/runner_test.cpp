#include "engine/node/runner.hpp"

#include <cstdlib>

#include <gmock/gmock.h>

#include "engine/node/traffic.hpp"

namespace sanity::engine {
namespace {

TEST(WorkerEnvironment, ACollectiveGetsTheStepsKeysToTheNetworkWithMpiOrWithout) {
  const Environment keys = {{"SLINGSHOT_VNIS", "1024"}, {"FI_CXI_COLL_JOB_ID", "7"}, {"FI_CXI_HWCOLL_MIN_NODES", "4"}};
  for (const auto& [name, value] : keys) setenv(name.c_str(), value.c_str(), 1);
  setenv("FI_CXI_RX_MATCH_MODE", "software", 1);
  const Config config;
  const Runner runner{config, "n1", Stage::gate};
  for (const bool mpi : {true, false}) {
    const Environment got = worker_for(runner, "allreduce", mpi).environment;
    EXPECT_THAT(got, testing::IsSupersetOf(keys));
    EXPECT_FALSE(got.contains("FI_CXI_RX_MATCH_MODE"));
  }
  for (const auto& [name, value] : keys) unsetenv(name.c_str());
  unsetenv("FI_CXI_RX_MATCH_MODE");
}

TEST(UnknownGpus, NoWorkerIsStartedAndTheCauseIsNamed) {
  const Config config;
  for (const GpuMapping mapping : {GpuMapping::part_of_gpu, GpuMapping::no_gres, GpuMapping::unknown}) {
    const Runner runner{
        config, "n1", Stage::prolog, {.kind = DeviceKind::cuda, .mapping = mapping, .why_inexact = "why"}};
    for (const Measurements& got :
         {measure(runner, {"gemm"}), measure_together(runner, {"allreduce"}, {.members = {"n1"}})}) {
      const Findings findings = judge(got, {});
      ASSERT_EQ(findings.size(), 1);
      EXPECT_EQ(findings[0].verdict, Verdict::inconclusive);
      EXPECT_EQ(findings[0].summary(), "not run: why");
    }
    EXPECT_THAT(worker_for(runner, "storage", false).arguments.at(0), testing::EndsWith("collective-cpu"));
  }
}

// The verdict on a pair whose far end hung on a quiet node, while the near end ended so and then saw this traffic.
Verdict pair_beside(Outcome near, bool ran_long, std::vector<double> gb_per_s) {
  Measurements views = {{.check = "allreduce", .node = "n1", .outcome = near}};
  std::size_t taken = 0;
  excuse_stall(views, ran_long, [&] { return gb_per_s.at(std::min(taken++, gb_per_s.size() - 1)); });
  views.push_back({.check = "allreduce", .node = "n2", .outcome = Outcome::hung});
  return overall(judge(views, {}));
}

TEST(OtherTraffic, ExcusesAStallWhicheverEndGaveUpFirst) {
  EXPECT_EQ(pair_beside(Outcome::hung, true, {0.1}), Verdict::inconclusive);
  EXPECT_EQ(pair_beside(Outcome::device_error, true, {0.1}), Verdict::inconclusive);
}

TEST(OtherTraffic, ExcusesNeitherAWrongResultNorAnErrorThatCameAtOnce) {
  EXPECT_EQ(pair_beside(Outcome::wrong, true, {0.1}), Verdict::fault);
  EXPECT_EQ(pair_beside(Outcome::device_error, false, {0.1}), Verdict::fault);
}

TEST(OtherTraffic, IsNeitherAnIdleNodesChatterNorWhatOurWorkerLeftBehind) {
  EXPECT_EQ(pair_beside(Outcome::hung, true, {0.0002}), Verdict::fault);
  EXPECT_EQ(pair_beside(Outcome::hung, true, {0.1, 0.02, 0}), Verdict::fault);
}

}  // namespace
}  // namespace sanity::engine
