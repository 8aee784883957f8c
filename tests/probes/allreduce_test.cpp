#include <gmock/gmock.h>

#include "tests/probes/on_each_device.hpp"

namespace sanity {
namespace {

using testing::HasSubstr;
using Workers = std::vector<std::unique_ptr<WorkerProcess>>;

class Allreduce : public OnEachDevice {
 protected:
  Allreduce() : OnEachDevice("collective") {}

  static WorkOrder order() {
    WorkOrder work{.checks = {"allreduce"}};
    if (on_gpu()) work.selection = {DeviceKind::cuda, GpuNumbering::pci_order, {"0"}};
    return work;
  }

  // The last rank gets the order `odd`, and the others `usual`.
  Workers start(int size, const WorkOrder& usual, const WorkOrder& odd) const {
    const LoopbackTeam team(size);
    Workers workers;
    for (int rank = 0; rank < size; ++rank) {
      WorkOrder work = rank + 1 == size ? odd : usual;
      work.team = team.member(rank);
      // NCCL lets ranks share a GPU only if they seem to be on different hosts.
      const std::vector<std::string> environment{"NCCL_HOSTID=node" + std::to_string(rank), "NCCL_SOCKET_IFNAME=lo",
                                                 "NCCL_NET=Socket", "NCCL_RAS_ENABLE=0"};
      workers.push_back(std::make_unique<WorkerProcess>(program, work, team.listeners[rank].fd(), environment));
    }
    return workers;
  }
};

TEST_P(Allreduce, HealthyTeamIsVerifiedOnEveryNode) {
  WorkOrder work = order();
  work.settings["allreduce.size"] = 1'000'004;
  for (const auto& worker : start(3, work, work)) {
    const Measurement found = worker->measurement();
    ASSERT_EQ(found.outcome, Outcome::verified) << found.detail;
    EXPECT_EQ(found.figures.at("ranks"), 3);
    EXPECT_EQ(found.figures.at("bytes"), 1'000'004);
    EXPECT_GT(found.figures.at("busbw_gb_per_s"), 0);
    EXPECT_EQ(worker->devices.size(), 1U);
    EXPECT_FALSE(worker->next());
  }
}

TEST_P(Allreduce, ASingleRankIsNotApplicable) {
  const Measurement found = WorkerProcess(program, order()).measurement();
  EXPECT_EQ(found.outcome, Outcome::not_applicable);
  EXPECT_THAT(found.detail, HasSubstr("single rank"));
}

TEST_P(Allreduce, OneFlippedBitIsCaughtAndTheOthersStillFinish) {
  WorkOrder work = order();
  work.settings["allreduce.size"] = 1 << 16;
  for (std::uint64_t seed = 0; seed < seeds(); ++seed) {
    WorkOrder drilled = work;
    drilled.drills = {{.kind = DrillKind::wrong_allreduce, .seed = seed}};
    const Workers workers = start(2, work, drilled);
    EXPECT_EQ(workers[0]->measurement().outcome, Outcome::verified);
    const Measurement found = workers[1]->measurement();
    EXPECT_EQ(found.outcome, Outcome::wrong) << "seed " << seed;
    EXPECT_EQ(found.drill, "wrong-allreduce");
  }
}

TEST_P(Allreduce, HangDrillStallsEveryNodeOnTheDevice) {
  WorkOrder drilled = order();
  drilled.drills = {{.kind = DrillKind::hang_allreduce}};
  const Workers workers = start(2, order(), drilled);
  for (const auto& worker : workers) {
    EXPECT_GT(worker->measurement().seconds, 2.9);
    EXPECT_TRUE(worker->progress.back().on_device);
  }
  EXPECT_EQ(workers[1]->progress.back().drill, "hang-allreduce");
}

TEST_P(Allreduce, ALostPeerIsADeviceError) {
  WorkOrder work = order();
  work.settings["allreduce.iterations"] = 10'000;
  Workers workers = start(2, work, work);
  workers[1]->progress_in("all-reduce 2");
  workers.pop_back();
  const Measurement found = workers[0]->measurement();
  EXPECT_EQ(found.outcome, Outcome::device_error);
  EXPECT_THAT(found.detail, HasSubstr("lost"));
}

TEST_P(Allreduce, ANodeThatCannotAllocateLeavesNobodyWaiting) {
  WorkOrder greedy = order();
  greedy.settings["allreduce.size"] = std::int64_t{1} << 60;
  const Workers workers = start(2, order(), greedy);
  const Measurement found = workers[0]->measurement();
  EXPECT_EQ(found.outcome, Outcome::checker_error);
  EXPECT_THAT(found.detail, HasSubstr("rank 1"));
  EXPECT_THAT(workers[1]->measurement().detail, HasSubstr("memory"));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Allreduce, testing::Values(DeviceKind::cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, Allreduce, testing::Values(DeviceKind::cuda));

TEST(Collective, ANodeWithoutItsDeviceLeavesNobodyWaiting) {
  if (!std::filesystem::exists(worker_path("collective-cuda"))) GTEST_SKIP() << "needs collective-cuda";
  const LoopbackTeam team(2);
  WorkerProcess healthy("collective-cpu", {.checks = {"allreduce"}, .team = team.member(0)}, team.listeners[0].fd());
  WorkerProcess blind("collective-cuda",
                      {.checks = {"allreduce"}, .selection = {.kind = DeviceKind::cuda}, .team = team.member(1)},
                      team.listeners[1].fd(), {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(blind.measurement().outcome, Outcome::checker_error);
  EXPECT_EQ(healthy.measurement().detail, "rank 1 could not prepare the test");
}

TEST(Collective, AnMpiWorldSmallerThanTheTeamIsTheLaunchersTrouble) {
  // With no launcher, the worker is a world of one.
  WorkerProcess worker("collective-cpu", {.checks = {"allreduce"}, .team = {.size = 4, .mpi = true}}, -1,
                       {"OMPI_MCA_ess_singleton_isolated=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self", "PATH=/usr/bin"});
  const Measurement found = worker.measurement();
  EXPECT_EQ(found.outcome, Outcome::checker_error);
  EXPECT_THAT(found.detail, HasSubstr("1 of 4"));
}

}  // namespace
}  // namespace sanity
