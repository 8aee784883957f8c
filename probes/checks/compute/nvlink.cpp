#include <fmt/format.h>

#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/checks/compute/mesh.hpp"
#include "probes/checks/compute/round_drills.hpp"
#include "probes/checks/compute/word_buffer.hpp"
#include "probes/devices/cuda/links.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

// Under 1 ms at NVLink 4, and far more than any cache holds.
constexpr std::size_t peer_copy_bytes = 256 << 20;
constexpr int peer_rounds = 2;

// One GPU's end of the copies, made while that GPU is current. Its drills act on what it sends.
struct Port {
  explicit Port(const GpuUnderTest& member)
      : gpu(*member.gpu),
        seed(member.probe->take_seed()),
        drills(*member.probe, gpu.position(), "slow-nvlink", "wrong-nvlink", peer_rounds),
        outgoing(gpu, peer_copy_bytes),
        incoming(gpu, peer_copy_bytes) {
    gpu.finish("allocation");
  }

  const Gpu& gpu;
  Seed seed;
  RoundDrills drills;
  WordBuffer outgoing;
  WordBuffer incoming;
  Mark begun;
  Mark sent;
};

// Without it, CUDA would copy through the host.
void allow_access(const Gpu& from, const Gpu& to) {
  if (from.ordinal() == to.ordinal()) return;
  from.make_current();
  const cudaError_t error = cudaDeviceEnablePeerAccess(to.ordinal(), 0);
  if (error == cudaErrorPeerAccessAlreadyEnabled) {
    cudaGetLastError();
  } else {
    require(error, "the enabling of peer access");
  }
}

double copy_and_verify(const Port& from, const Port& to, int serial) {
  allow_access(from.gpu, to.gpu);
  allow_access(to.gpu, from.gpu);
  to.gpu.make_current();
  void* const target = to.incoming.data();
  double gb_per_s = 0;
  for (int round = 0; round < peer_rounds; ++round) {
    // No two copies carry the same pattern, so what an earlier one left cannot pass.
    const kernels::patterns::WordPattern pattern(from.seed, serial * peer_rounds + round);
    const DrillEffect effect = from.drills.at(round);
    from.gpu.make_current();
    from.outgoing.write(pattern);
    from.outgoing.corrupt(effect);
    from.begun.record(from.gpu.stream());
    for (int repeat = 0; repeat < effect.repeats; ++repeat) {
      require(cudaMemcpyPeerAsync(target, to.gpu.ordinal(), from.outgoing.data(), from.gpu.ordinal(), peer_copy_bytes,
                                  from.gpu.stream()),
              "a copy");
    }
    from.sent.record(from.gpu.stream());
    from.gpu.finish("a copy");
    gb_per_s = std::max(gb_per_s, peer_copy_bytes / from.sent.seconds_since(from.begun) / 1e9);

    to.gpu.make_current();
    to.incoming.check(pattern);
    if (const auto error = to.incoming.error()) throw ProbeFailure(Outcome::wrong, *error);
  }
  return gb_per_s;
}

// It ends each member's probe.
void test_links(const std::vector<GpuUnderTest>& members) {
  const int count = static_cast<int>(members.size());
  std::vector<std::string> labels;
  labels.reserve(count);
  for (const GpuUnderTest& member : members) labels.push_back(member.gpu->device().label);

  std::vector<std::optional<Port>> ports(count);
  const auto copy = [&](int from, int to) {
    // A hang is laid at the sender's door alone.
    const std::string phase = fmt::format("the copy from {} to {}", labels[from], labels[to]);
    for (const GpuUnderTest& member : members) member.probe->on_host(phase);
    members[from].probe->on_device(phase);
    for (const int end : {from, to}) {
      members[end].gpu->make_current();
      if (!ports[end]) ports[end].emplace(members[end]);
    }
    return copy_and_verify(*ports[from], *ports[to], from * count + to);
  };
  const auto copies =
      copy_over_mesh(count, [&](int from, int to) { return share_nvlink(*members[from].gpu, *members[to].gpu); }, copy);
  for (int gpu = 0; gpu < count; ++gpu) conclude_mesh(*members[gpu].probe, gpu, labels, copies);
}

}  // namespace

void check_nvlink(Probe& probe, Gpu& gpu, NodeContext& node_context) {
  if (node_context.nvlink.seats() == 1) {
    probe.not_applicable("only one GPU is under test");
    return;
  }
  const bool switched = reaches_nvswitch(gpu.device());
  probe.result.transport = switched ? Transport::nvswitch : Transport::peer_to_peer;
  probe.result.workload = switched ? "through NVSwitch" : "direct";
  bool met = false;
  gpu.await_others(probe, [&] {
    met = node_context.nvlink.attend(
        gpu.position(), {&probe, &gpu}, [&] { probe.on_host("the wait for the other GPUs"); }, test_links);
  });
  if (!met) probe.end(Outcome::checker_error, "the other GPUs went ahead without this one");
}

}  // namespace sanity::probes
