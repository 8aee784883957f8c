#include "tests/probes/communication/on_a_team.hpp"

namespace sanity::probes {
namespace {

using testing::HasSubstr;
using Names = std::vector<std::string>;

Names bandwidth_checks() {
  return {"allreduce", "allgather", "alltoall", "multi-allreduce"};
}

class BandwidthChecks : public OnATeam {};

TEST_P(BandwidthChecks, HealthyTeamsAreVerifiedAndMeasuredInPairs) {
  std::vector<std::vector<Names>> teams{
      {{"n2"}, {"n1"}}, {{"n2", "n3"}, {"n1", "n3"}, {"n1", "n2"}}, {{"n2"}, {"n1"}, {"n4"}, {"n3"}}};
  if (!on_gpu()) teams.push_back({{"n2"}, {"n1"}, {"n4", "n5"}, {"n3", "n5"}, {"n3", "n4"}});
  WorkOrder work = order(bandwidth_checks());
  for (const std::string& check : work.checks) work.settings[check + ".size"] = 300'004;
  for (const auto& partners : teams) {
    const auto nodes = finish(start(static_cast<int>(partners.size()), work, work));
    for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
      ASSERT_EQ(nodes[rank].size(), work.checks.size());
      for (const Measurement& found : nodes[rank]) {
        ASSERT_EQ(found.outcome, Outcome::verified) << found.check << ": " << found.detail;
        EXPECT_EQ(found.figures.at("ranks"), nodes.size());
        EXPECT_EQ(found.figures.at("bytes"), 300'004);
        EXPECT_GT(found.figures.at("busbw_gb_per_s"), 0);
        EXPECT_GT(found.figures.at("latency_us"), 0);
        EXPECT_GE(found.figures.at("latency_spread_us"), 0);
        EXPECT_THAT(found.detail, testing::MatchesRegex(on_gpu() ? "NCCL [0-9.]+ over Socket" : "TCP"));
        EXPECT_EQ(peers(found), partners[rank]);
      }
    }
    EXPECT_EQ(nodes[0][0].links.at(0).gb_per_s, nodes[1][0].links.at(0).gb_per_s);
  }
}

TEST_P(BandwidthChecks, ASingleRankIsNotApplicable) {
  const WorkOrder work = order({"overlap", "connectivity", "allreduce", "rails"});
  WorkerProcess worker(program, work);
  for (const char* reason : {"two GPUs", "nobody to reach", "single rank", "never reaches the NIC"}) {
    const Measurement found = worker.measurement();
    EXPECT_EQ(found.outcome, Outcome::not_applicable);
    EXPECT_THAT(found.detail, HasSubstr(reason));
  }
}

TEST_P(BandwidthChecks, OneFlippedBitIsCaughtInEveryCheckAndTheOthersStillFinish) {
  WorkOrder work = order({"connectivity", "allreduce", "allgather", "alltoall", "multi-allreduce", "rails"});
  for (const std::string& check : work.checks) work.settings[check + ".size"] = 1 << 12;
  for (int seed = 0; seed < (on_gpu() ? 1 : 6); ++seed) {
    const auto nodes = finish(start(on_gpu() ? 3 : 2 + seed % 3, work, drilled(work, "wrong-collective", seed)));
    for (std::size_t check = 0; check < work.checks.size(); ++check) {
      EXPECT_EQ(nodes.front().at(check).outcome, Outcome::verified) << nodes.front().at(check).detail;
      EXPECT_EQ(nodes.back().at(check).outcome, Outcome::wrong) << work.checks[check] << ", seed " << seed;
      EXPECT_EQ(nodes.back().at(check).drill, "wrong-collective");
    }
  }
}

TEST_P(BandwidthChecks, WrongAllreduceStrikesThatCheckAlone) {
  WorkOrder work = order({"allreduce", "allgather"});
  work.settings = {{"allreduce.size", 1 << 12}, {"allgather.size", 1 << 12}};
  const auto found = finish(start(2, work, drilled(work, "wrong-allreduce"))).back();
  EXPECT_EQ(found.at(0).outcome, Outcome::wrong);
  EXPECT_EQ(found.at(1).outcome, Outcome::verified);
}

TEST_P(BandwidthChecks, HangDrillStallsEveryNodeOnTheDevice) {
  const WorkOrder work = order({"allreduce"});
  const Workers workers = start(2, work, drilled(work, "hang-allreduce"));
  for (const auto& worker : workers) {
    EXPECT_GT(worker->measurement().seconds, 2.9);
    EXPECT_TRUE(worker->progress.back().on_device);
  }
  EXPECT_EQ(workers[1]->progress.back().drill, "hang-allreduce");
}

TEST_P(BandwidthChecks, ADeadRankIsADeviceErrorAndEndsTheOrder) {
  const WorkOrder work = order({"allreduce", "allgather"});
  const auto nodes = finish(start(on_gpu() ? 2 : 4, work, drilled(work, "dead-rank")));
  EXPECT_TRUE(nodes.back().empty());
  for (const auto& found : std::span(nodes).first(nodes.size() - 1)) {
    EXPECT_EQ(found.at(0).outcome, Outcome::device_error) << found.at(0).detail;
    EXPECT_THAT(found.at(0).detail, HasSubstr("lost"));
    EXPECT_EQ(found.at(1).outcome, Outcome::not_applicable);
    EXPECT_EQ(found.at(1).detail, "not run, since allreduce failed");
  }
}

TEST_P(BandwidthChecks, ANodeThatCannotAllocateLeavesNobodyWaiting) {
  const WorkOrder work = order({"allreduce", "allgather"});
  WorkOrder greedy = work;
  greedy.settings["allreduce.size"] = std::int64_t{1} << 58;
  const auto nodes = finish(start(2, work, greedy));
  EXPECT_EQ(nodes[0].at(0).outcome, Outcome::checker_error);
  EXPECT_EQ(nodes[0].at(0).detail, "n2 could not prepare the test");
  EXPECT_THAT(nodes[1].at(0).detail, HasSubstr("memory"));
  EXPECT_EQ(nodes[1].at(1).outcome, Outcome::verified);
}

INSTANTIATE_TEST_SUITE_P(Cpu, BandwidthChecks, testing::Values(DeviceKind::cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, BandwidthChecks, testing::Values(DeviceKind::cuda));

class Overlap : public OnATeam {};

TEST_P(Overlap, DrillsShowInTheFigureAndTheOutcome) {
  const WorkOrder work = order({"overlap"});
  const Measurement healthy = finish(start(2, work, work)).back().at(0);
  ASSERT_EQ(healthy.outcome, Outcome::verified) << healthy.detail;
  WorkOrder slow = drilled(work, "slow-overlap");
  slow.drills[0].slowdown = 20;
  EXPECT_LT(finish(start(2, work, slow)).back().at(0).figures.at("percent"), healthy.figures.at("percent") / 2);
  EXPECT_EQ(finish(start(2, work, drilled(work, "wrong-collective"))).back().at(0).outcome, Outcome::wrong);
}

INSTANTIATE_TEST_SUITE_P(Gpu, Overlap, testing::Values(DeviceKind::cuda));

TEST(Collective, NodesArePairedUnderTheirOwnLeaf) {
  const LoopbackTeam team(4);
  Workers workers;
  for (int rank = 0; rank < 4; ++rank) {
    const WorkOrder work{.checks = {"allreduce"}, .settings = {{"allreduce.size", 1 << 12}}, .team = team.member(rank)};
    const std::vector<std::string> slurm{"SLURM_TOPOLOGY_ADDR=top.s" + std::to_string(rank % 2) + ".n.example",
                                         "SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node"};
    workers.push_back(std::make_unique<WorkerProcess>("collective-cpu", work, team.listeners[rank].get(), slurm));
  }
  for (int rank = 0; rank < 4; ++rank) {
    const Measurement found = workers[rank]->measurement();
    EXPECT_EQ(found.wiring.leaf, "s" + std::to_string(rank % 2));
    EXPECT_EQ(found.links.at(0).peer, "rank " + std::to_string(rank ^ 2));
  }
}

TEST(Collective, ALargeAllToAllIsVerifiedInBlocks) {
  constexpr int size = 33;
  const LoopbackTeam team(size);
  Workers workers;
  for (int rank = 0; rank < size; ++rank) {
    const WorkOrder work{.checks = {"alltoall"},
                         .settings = {{"alltoall.size", 1 << 12}, {"alltoall.iterations", 1}},
                         .team = team.member(rank)};
    workers.push_back(std::make_unique<WorkerProcess>("collective-cpu", work, team.listeners[rank].get()));
  }
  for (int rank = 0; rank < size; ++rank) {
    const Measurement found = workers[rank]->measurement();
    ASSERT_EQ(found.outcome, Outcome::verified) << found.detail;
    EXPECT_EQ(found.figures.at("ranks"), size);
    EXPECT_EQ(found.figures.at("block_ranks"), rank % 2 == 0 ? 17 : 16);
  }
}

TEST(Collective, ANodeWithoutItsDeviceLeavesNobodyWaiting) {
  if (!std::filesystem::exists(worker_path("collective-cuda"))) GTEST_SKIP() << "needs collective-cuda";
  const LoopbackTeam team(2);
  WorkerProcess healthy("collective-cpu", {.checks = {"allreduce"}, .team = team.member(0)}, team.listeners[0].get());
  WorkerProcess blind("collective-cuda",
                      {.checks = {"allreduce"}, .selection = {.kind = DeviceKind::cuda}, .team = team.member(1)},
                      team.listeners[1].get(), {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(blind.measurement().outcome, Outcome::checker_error);
  EXPECT_EQ(healthy.measurement().detail, "rank 1 could not prepare the test");
}

TEST(Collective, AnMpiWorldSmallerThanTheTeamIsTheLaunchersTrouble) {
  const auto bridge = worker_path("../../lib/sanity-check/libsanity-mpi-1.so");
  if (!std::filesystem::exists(bridge)) GTEST_SKIP() << "this build has no MPI";
  // With no launcher, the worker is a world of one.
  WorkerProcess worker(
      "collective-cpu", {.checks = {"allreduce"}, .team = {.size = 4, .mpi = true}}, -1,
      {"OMPI_MCA_ess_singleton_isolated=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self", "PATH=/usr/bin", "HOME=/"});
  const Measurement found = worker.measurement();
  EXPECT_EQ(found.outcome, Outcome::checker_error);
  EXPECT_THAT(found.detail, HasSubstr("1 of 4"));
}

}  // namespace
}  // namespace sanity::probes
