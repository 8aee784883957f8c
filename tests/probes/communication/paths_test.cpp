#include <fstream>

#include "core/judge/assess.hpp"
#include "probes/checks/communication/adapters.hpp"
#include "tests/probes/communication/on_a_team.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::probes {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Connectivity : public OnATeam {};

TEST_P(Connectivity, EachNodeSaysWhomItReached) {
  const WorkOrder work = order({"connectivity"});
  const auto nodes = finish(start(on_gpu() ? 4 : 7, work, work));
  for (const auto& found : nodes) EXPECT_EQ(found.at(0).outcome, Outcome::verified) << found.at(0).detail;
  EXPECT_THAT(nodes[0].at(0).detail, StartsWith(on_gpu() ? "reached n2, n3, n4;" : "reached all 6 other nodes;"));
  EXPECT_THAT(nodes[2].at(0).detail, StartsWith(on_gpu() ? "reached n1, n2, n4;" : "reached n1, n2, n4, n7;"));
}

TEST_P(Connectivity, ANodeThatNeverJoinsIsNamedByThoseThatWaitForIt) {
  LoopbackTeam team(3);
  Workers workers;
  for (const int rank : {0, 1}) workers.push_back(start_member(program, team, rank, order({"connectivity"})));
  for (const auto& worker : workers) EXPECT_TRUE(worker->progress_in("the exchange with n3").on_device);
  team.listeners.pop_back();
  for (const auto& found : finish(workers)) EXPECT_EQ(found.at(0).outcome, Outcome::device_error);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Connectivity, testing::Values(DeviceKind::cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, Connectivity, testing::Values(DeviceKind::cuda));

class Rails : public OnATeam {};

TEST_P(Rails, EachPairReportsItsRail) {
  const WorkOrder work = order({"rails"});
  const Measurement found = finish(start(on_gpu() ? 4 : 3, work, work)).front().at(0);
  ASSERT_EQ(found.outcome, Outcome::verified) << found.detail;
  EXPECT_EQ(found.links.size(), on_gpu() ? 1U : 2U);
  EXPECT_EQ(found.links.at(0).peer, "n2");
  EXPECT_EQ(found.links.at(0).rail, "lo");
  EXPECT_EQ(found.links.at(0).line_gb_per_s, 0);
  EXPECT_EQ(found.figures.at("busbw_gb_per_s"), std::ranges::min(found.links, {}, &Link::gb_per_s).gb_per_s);
}

TEST_P(Rails, AMissingRailIsNamedAndHidesNoOther) {
  WorkOrder work = order({"rails"});
  work.rails = {"absent0", "lo"};
  const Measurement found = finish(start(2, work, work)).front().at(0);
  EXPECT_EQ(found.outcome, Outcome::checker_error);
  EXPECT_EQ(found.detail, "on absent0: there is no such interface");
  EXPECT_THAT(peers(found), ElementsAre("n2"));
}

TEST_P(Rails, AHungRailIsNamed) {
  WorkOrder work = order({"rails"});
  work.hang_seconds = on_gpu() ? 8 : 2;
  const auto nodes = finish(start(2, work, drilled(work, "hang-collective")));
  // The end that gives up first takes its connections with it.
  EXPECT_TRUE(nodes[0].at(0).outcome == Outcome::hung || nodes[1].at(0).outcome == Outcome::hung);
  EXPECT_THAT(nodes[0].at(0).detail, StartsWith("on lo: "));
}

TEST_P(Rails, ADeadRankIsADeviceError) {
  const WorkOrder work = order({"rails"});
  const auto nodes = finish(start(2, work, drilled(work, "dead-rank")));
  EXPECT_EQ(nodes[0].at(0).outcome, Outcome::device_error);
  EXPECT_TRUE(nodes[1].empty());
}

INSTANTIATE_TEST_SUITE_P(Cpu, Rails, testing::Values(DeviceKind::cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, Rails, testing::Values(DeviceKind::cuda));

class RdmaNode : public OnATeam {
 protected:
  void add_port(const std::string& device, const std::string& state, const std::string& pci) const {
    const fs::path folder = root / "sys/class/infiniband" / device;
    fs::create_directories(folder / "ports/1");
    fs::create_directories(root / "sys/devices" / pci / "net/lo");
    fs::create_directory_symlink(root / "sys/devices" / pci, folder / "device");
    std::ofstream(folder / "ports/1/state") << state << '\n';
    std::ofstream(folder / "ports/1/rate") << "400 Gb/sec (4X NDR)\n";
  }

  Device add_gpu(const std::string& label, const fs::path& pci) const {
    fs::create_directories(root / "sys/devices" / pci);
    fs::create_directories(root / "sys/bus/pci/devices");
    fs::create_directory_symlink(root / "sys/devices" / pci, root / "sys/bus/pci/devices" / pci.filename());
    return {.label = label, .bus_id = pci.filename()};
  }

  Measurement first_result(const std::string& check, std::vector<std::string> rails = {}) const {
    WorkOrder work = order({check});
    work.rails = std::move(rails);
    work.sysroot = root;
    return finish(start(2, work, work)).front().at(0);
  }

  Scratch scratch;
  fs::path root = scratch.path();
};

TEST_P(RdmaNode, WithoutPortsThereIsNoRail) {
  EXPECT_EQ(first_result("rails").outcome, Outcome::not_applicable);
}

TEST_P(RdmaNode, ActivePortsAreTheDefaultRailsAndANamedOneMustBeUp) {
  add_port("mlx5_0", "4: ACTIVE", "pci0000:10/0000:11:00.0");
  add_port("mlx5_1", "1: DOWN", "pci0000:20/0000:21:00.0");
  const Measurement found = first_result("rails");
  ASSERT_EQ(found.links.size(), 1U) << found.detail;
  EXPECT_EQ(found.links[0].rail, "mlx5_0:1");
  const Measurement down = first_result("rails", {"mlx5_1:1"});
  EXPECT_EQ(down.outcome, Outcome::device_error);
  EXPECT_EQ(down.detail, "on mlx5_1:1: the port is not active");
}

TEST_P(RdmaNode, APortIsTestedFromTheGpuBehindItsSwitch) {
  add_port("mlx5_0", "4: ACTIVE", "pci0000:10/0000:10:02.0/0000:15:00.0");
  const Device remote = add_gpu("gpu0", "pci0000:80/0000:80:02.0/0000:81:00.0");
  const Device cousin = add_gpu("gpu1", "pci0000:10/0000:10:01.0/0000:12:00.0");
  const Device sibling = add_gpu("gpu2", "pci0000:10/0000:10:02.0/0000:14:00.0");
  const Adapter adapter = find_adapter(root, "mlx5_0:1");
  EXPECT_EQ(adapter.line_gb_per_s, 50);
  EXPECT_EQ(nearest_device(root, adapter, {remote, cousin, sibling}).device.label, "gpu2");
  EXPECT_TRUE(nearest_device(root, adapter, {remote, cousin}).same_root);
  EXPECT_FALSE(nearest_device(root, adapter, {remote}).same_root);
}

TEST_P(RdmaNode, OnlySocketsBesideActivePortsAreAWarning) {
  const auto symptoms = [](Measurement measurement, Transport transport) {
    measurement.transport = transport;
    return assess_transport(measurement, {}).symptoms;
  };
  EXPECT_TRUE(symptoms(first_result("allreduce"), Transport::tcp).empty());
  add_port("mlx5_0", "4: ACTIVE", "pci0000:10/0000:11:00.0");
  const Measurement found = first_result("allreduce");
  EXPECT_TRUE(assess_transport(found, {}).symptoms.empty());
  EXPECT_TRUE(symptoms(found, Transport::rdma).empty());
  EXPECT_EQ(symptoms(found, Transport::tcp).at(0).verdict, Verdict::warn);
  EXPECT_THAT(symptoms(found, Transport::tcp).at(0).summary, HasSubstr("fell back to TCP"));
}

INSTANTIATE_TEST_SUITE_P(Cpu, RdmaNode, testing::Values(DeviceKind::cpu));

}  // namespace
}  // namespace sanity::probes
