// What the bandwidth checks make of a node's wiring, on fabrics that are modelled and take no time.
#include "probes/checks/communication/wiring.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <sstream>
#include <thread>

#include <fmt/format.h>

#include "core/judge/assess.hpp"
#include "core/judge/judge.hpp"
#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/message_size.hpp"
#include "probes/checks/communication/nccl_log.hpp"
#include "probes/transport/tcp_wire.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/worker_process.hpp"

namespace sanity::probes {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

struct ModelNode {
  Wiring wiring{.gpus = 8, .nvlinks = 18, .nvswitch = true, .rails = 8, .rails_gb_per_s = 400, .free_bytes = 1LL << 36};
  double network_gb_per_s = 380;
};

// Between two nodes an all-reduce is a tree, which sends half of what a ring does.
struct ModelFabric : Exchanger {
  explicit ModelFabric(const std::vector<ModelNode>& all) : nodes(all) {}

  std::vector<Device> devices() const override { return {{}}; }
  std::int64_t default_bytes() const override { return 64 * mebibyte; }
  int ranks(const Group& party) const override { return party.size() * nodes.front().wiring.gpus; }
  void allocate(std::size_t /*elements*/, int /*lanes*/) override {}
  void connect(Group& /*party*/) override {}
  TransportNames transport() const override { return {}; }
  std::vector<Completion> run(Group& party, std::span<const Operation> batch) override {
    const bool reduces = batch.front().collective == Collective::allreduce;
    const std::string& clique = nodes[party.members().front()].wiring.clique;
    const bool on_nvlink = std::ranges::all_of(
        party.members(), [&](int rank) { return !clique.empty() && nodes[rank].wiring.clique == clique; });
    const double within_node = reduces ? 470 : 370;
    double rate = on_nvlink ? 680 : within_node;
    for (const int rank : party.members()) {
      if (!on_nvlink) rate = std::min(rate, nodes[rank].network_gb_per_s * (reduces && party.size() == 2 ? 2 : 1));
    }
    std::vector<Completion> done;
    for (const Operation& operation : batch) {
      const double bytes = (reduces ? 8.0 : 4.0) * static_cast<double>(operation.elements);
      done.push_back({100e-6 + bytes * (1 - 1.0 / ranks(party)) / rate / 1e9});
    }
    return done;
  }

  const std::vector<ModelNode>& nodes;
};

class OnModelFabric : public testing::Test {
 protected:
  // A probe reports its progress on that descriptor.
  OnModelFabric() : saved_(dup(worker_event_fd)) {
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere == worker_event_fd) return;
    dup2(nowhere, worker_event_fd);
    close(nowhere);
  }
  ~OnModelFabric() override {
    if (dup2(saved_.get(), worker_event_fd) < 0) close(worker_event_fd);
  }

  Measurements run(const std::vector<ModelNode>& nodes, const char* model = "NVIDIA H100 80GB HBM3") const {
    const LoopbackTeam loopback(static_cast<int>(nodes.size()));
    Measurements views(nodes.size());
    const auto take_part = [&](int rank) {
      const WorkOrder order{.settings = settings, .team = loopback.member(rank), .sysroot = empty_.path()};
      const auto wire = join_by_tcp(order.team, loopback.listeners[rank].get());
      Group team(*wire, order.team);
      Probe probe(order, "allreduce", {DeviceKind::cuda, "gpus", model});
      probe.result.node = team.name(rank);
      probe.result.wiring = nodes[rank].wiring;
      ModelFabric fabric(nodes);
      check_bandwidth(probe, {order, team, fabric});
      views[rank] = probe.result;
      meet(team);
    };
    std::vector<std::jthread> members;
    members.reserve(nodes.size());
    for (int rank = 0; rank < std::ssize(nodes); ++rank) members.emplace_back(take_part, rank);
    members.clear();
    return views;
  }

  Settings settings;

 private:
  Descriptor saved_;
  Scratch empty_;
};

TEST_F(OnModelFabric, ARingShowsWhatTheTreeOfTwoNodesHides) {
  std::vector<ModelNode> nodes(2);
  EXPECT_EQ(overall(judge(run(nodes), {})), Verdict::pass);
  nodes[1].network_gb_per_s = 195;
  const Measurements views = run(nodes);
  EXPECT_EQ(views[0].figures.at("bytes"), 1024 * mebibyte);
  EXPECT_GT(views[0].links.at(0).gb_per_s, 370);
  EXPECT_NEAR(views[0].links.at(0).ring_gb_per_s, 191, 2);
  EXPECT_EQ(judge(views, {}).at(0).missed, ReferenceKind::expected);
}

TEST_F(OnModelFabric, TheTeamAgreesOnTheSizeThatItsFullestGpuAllows) {
  std::vector<ModelNode> nodes(3);
  nodes[2].wiring.free_bytes = 3000 * mebibyte;
  for (const Measurement& view : run(nodes)) EXPECT_EQ(view.figures.at("bytes"), 256 * mebibyte);
  settings["allreduce.size"] = 512 * mebibyte;
  for (const Measurement& view : run(nodes)) EXPECT_EQ(view.figures.at("bytes"), 512 * mebibyte);
}

TEST_F(OnModelFabric, ACrawlingNodeGetsASmallMessageAndIsStillComparedWithTheOthers) {
  std::vector<ModelNode> nodes(4);
  nodes[3].network_gb_per_s = 1;
  const Measurements views = run(nodes);
  EXPECT_EQ(views[0].figures.at("bytes"), 64 * mebibyte);
  EXPECT_EQ(judge(views, {}).at(0).summary(), "slow 0.998 GB/s between rank 2 and rank 3, peers 357");
}

TEST_F(OnModelFabric, RacksOfSeventeenAndFifteenArePairedWithinEach) {
  std::vector<ModelNode> nodes(32, {.network_gb_per_s = 185});
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    Wiring& wiring = nodes[rank].wiring;
    wiring.gpus = wiring.rails = 4;
    wiring.rails_gb_per_s = 200;
    wiring.clique = wiring.leaf = rank < 17 ? "rack1" : "rack2";
  }
  const Measurements views = run(nodes, "NVIDIA GB200");
  for (const Measurement& view : views) {
    ASSERT_FALSE(view.links.empty());
    for (const Link& link : view.links) EXPECT_GT(link.gb_per_s, 600) << view.node;
  }
  EXPECT_EQ(overall(judge(views, {})), Verdict::pass);
}

TEST(MessageSize, GrowsWithTheWiresThatItWillCross) {
  Wiring wiring = ModelNode().wiring;
  EXPECT_EQ(message_bytes(wiring, true, 64 * mebibyte), 1024 * mebibyte);
  wiring.rails_gb_per_s = 100;
  EXPECT_EQ(message_bytes(wiring, false, 64 * mebibyte), 256 * mebibyte);
  wiring.rails_gb_per_s = 0;
  EXPECT_EQ(message_bytes(wiring, false, 64 * mebibyte), 64 * mebibyte);
  wiring.nvswitch = false;
  EXPECT_EQ(message_bytes(wiring, true, 64 * mebibyte), 64 * mebibyte);
}

TEST(Wiring, TheLeafIsTheLowestSwitch) {
  EXPECT_EQ(leaf_in("top.s2.n7", "switch.switch.node"), "s2");
  EXPECT_EQ(leaf_in("rack3.n7.example.org", "block.node"), "rack3");
  EXPECT_EQ(leaf_in("top..n7", "switch.switch.node"), "top");
  EXPECT_EQ(leaf_in("n7.example.org", "node"), "");
  EXPECT_EQ(leaf_in("n7", "switch.node"), "");
}

TEST(Wiring, AJobHasTheRailsBesideItsOwnGpus) {
  const Scratch root;
  fs::create_directories(root.path() / "sys/bus/pci/devices");
  std::vector<Device> gpus;
  for (const std::string n : {"1", "2", "3", "4"}) {
    const std::string bridge = fmt::format("sys/devices/pci0000:{0}0/0000:{0}0:01.0/0000:{0}1:00.0/", n);
    const std::string gpu = "0000:" + n + "3:00.0";
    const std::string adapter = "sys/class/infiniband/mlx5_" + n;
    root.write(bridge + gpu + "/vendor", "0x10de\n");
    fs::create_symlink(root.write(bridge + gpu + "/class", "0x030200\n").parent_path(),
                       root.path() / "sys/bus/pci/devices" / gpu);
    root.write(adapter + "/ports/1/state", "4: ACTIVE\n");
    root.write(adapter + "/ports/1/rate", "400 Gb/sec (4X NDR)\n");
    root.write(adapter + "/ports/1/link_layer", "InfiniBand\n");
    fs::create_symlink(root.write(fmt::format("{}0000:{}4:00.0/vendor", bridge, n), "0x15b3\n").parent_path(),
                       root.path() / adapter / "device");
    gpus.push_back({.kind = DeviceKind::cuda, .uuid = "GPU-" + n, .bus_id = gpu});
  }
  WorkOrder order{.sysroot = root.path()};
  const auto found = [&](const std::vector<Device>& given) {
    const Wiring wiring = complete_wiring({}, given, order);
    return std::tuple(wiring.rails, wiring.rails_gb_per_s, wiring.gpu_set, wiring.identity);
  };
  EXPECT_THAT(found(gpus), testing::FieldsAre(4, 200, "", "GPU-1,GPU-2,GPU-3,GPU-4"));
  EXPECT_THAT(found({gpus[2], gpus[3]}), testing::FieldsAre(2, 100, "2,3", "GPU-3,GPU-4"));
  order.rails = {"mlx5_4:1"};
  EXPECT_THAT(found({gpus[2], gpus[3]}), testing::FieldsAre(1, 50, "2,3", "GPU-3,GPU-4"));
}

NcclLog log_of(const std::vector<std::string>& lines) {
  return read_nccl_log(std::istringstream("n1:7:9 [0] NCCL INFO " + join(lines, "\nn1:7:9 [0] NCCL INFO ")));
}

TEST(NcclLog, TellsTheDetoursOfThisNodesCollectives) {
  const std::vector<std::string> healthy{"Using network IBext_v8",
                                         "Channel 00/0 : 0[0] -> 1[1] via P2P/direct pointer",
                                         "Channel 00/0 : 8[0] -> 0[0] [receive] via NET/IBext_v8/0/GDRDMA",
                                         "Channel 01/0 : 9[1] -> 1[1] [receive] via NET/IBext_v8/1/GDRDMA(PCI)",
                                         "Channel 01/0 : 1[1] -> 9[1] [send] via NET/IBext_v8/1",
                                         "Channel 02/1 : 9[1] -> 0[0] [receive] via NET/IBext_v8/1/Shared",
                                         "Connected all rings, use ring PXN 0 GDR 0"};
  EXPECT_EQ(log_of(healthy).transport, Transport::rdma);
  EXPECT_THAT(log_of(healthy).detours, testing::FieldsAre(false, false, false));
  EXPECT_THAT(log_of({healthy[2], "Channel 01/0 : 9[1] -> 1[1] [receive] via NET/IB/1"}).detours,
              testing::FieldsAre(true, false, false));
  EXPECT_THAT(log_of({"Channel 00 : 0[0] -> 1[1] via SHM/direct/direct"}).detours,
              testing::FieldsAre(false, true, false));
  EXPECT_THAT(log_of({healthy[2], healthy[2]}).detours, testing::FieldsAre(false, false, true));
}

TEST(NcclLog, LibfabricOverSocketsIsTcpAndAWarningOnEfaAndSlingshot) {
  EXPECT_EQ(log_of({"NET/OFI Selected Provider is efa (found 32 nics)", "Using network AWS Libfabric"}).transport,
            Transport::other);
  const NcclLog log = log_of({"NET/OFI Selected provider is tcp;ofi_rxm (found 1 nics)", "Using network Libfabric"});
  for (const auto& [count, named] : {std::pair("efa_ports", "EFA"), {"slingshot_adapters", "Slingshot"}}) {
    const Measurement view{.readings = {{"transport", {{count, 4}}}}, .transport = log.transport};
    EXPECT_THAT(assess_transport(view, {}).symptoms.at(0).summary, testing::HasSubstr(named));
  }
}

}  // namespace
}  // namespace sanity::probes
