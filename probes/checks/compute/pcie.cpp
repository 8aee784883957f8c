#include <fmt/format.h>

#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/checks/compute/round_drills.hpp"
#include "probes/checks/compute/word_buffer.hpp"
#include "probes/devices/cuda/links.hpp"
#include "probes/devices/cuda/slot.hpp"

namespace sanity::probes {
namespace {

// Enough for a copy's fixed cost to be 1% at Gen5. Pinning more would take longer than all of the copies.
constexpr std::size_t copy_bytes = 32 << 20;
constexpr int rounds = 32;
// For a link that is still leaving its idle state.
constexpr std::chrono::seconds time_to_speed_up(1);

// A pattern goes to the host and back into other memory, so that one check on the GPU verifies both copies.
class RoundTrips {
 public:
  explicit RoundTrips(const Gpu& gpu) : gpu_(gpu), source_(gpu, copy_bytes), target_(gpu, copy_bytes) {}

  void start(kernels::patterns::WordPattern pattern, const DrillEffect& effect) const {
    source_.write(pattern);
    begun_.record(gpu_.stream());
    copy(host_.get(), source_.data(), effect);
    at_host_.record(gpu_.stream());
    copy(target_.data(), host_.get(), effect);
    back_.record(gpu_.stream());
    target_.corrupt(effect);
    target_.check(pattern);
  }

  std::optional<std::string> finish(kernels::patterns::WordPattern pattern) {
    if (const auto error = target_.error()) {
      const auto on_host = word_error(count_on_host({host_.get(), source_.count()}, pattern), source_.count());
      return on_host ? "copy to the host, " + *on_host : "copy to the GPU, " + *error;
    }
    to_host_gb_per_s = std::max(to_host_gb_per_s, copy_bytes / at_host_.seconds_since(begun_) / 1e9);
    to_gpu_gb_per_s = std::max(to_gpu_gb_per_s, copy_bytes / back_.seconds_since(at_host_) / 1e9);
    return std::nullopt;
  }

  // Of the fastest copies, since other jobs' traffic crosses the same switches.
  double to_host_gb_per_s = 0;
  double to_gpu_gb_per_s = 0;

 private:
  void copy(void* to, const void* from, const DrillEffect& effect) const {
    for (int repeat = 0; repeat < effect.repeats; ++repeat) {
      require(cudaMemcpyAsync(to, from, copy_bytes, cudaMemcpyDefault, gpu_.stream()), "a copy");
    }
  }

  const Gpu& gpu_;
  PinnedMemory<std::uint64_t> host_ = allocate_pinned<std::uint64_t>(copy_bytes / sizeof(std::uint64_t));
  WordBuffer source_;
  WordBuffer target_;
  Mark begun_;
  Mark at_host_;
  Mark back_;
};

bool may_speed_up(const Reading& link) {
  const auto now = link.numbers.find("generation");
  const auto most = link.numbers.find("max_generation");
  return now != link.numbers.end() && most != link.numbers.end() && now->second < most->second;
}

}  // namespace

void check_pcie(Probe& probe, Gpu& gpu, NodeContext& node_context) {
  const RoundDrills drills(probe, gpu.position(), "slow-pcie", "wrong-pcie", rounds);
  // Pinning may wait for the kernel to reclaim host memory.
  probe.on_host("allocation");
  RoundTrips trips(gpu);
  Reading link{.subject = gpu.device().label, .numbers = read_slot(node_context.sysroot, gpu.device().bus_id)};
  // On Grace and POWER9 the copies take NVLink, and the PCIe link stays idle.
  const bool over_pcie = gpu.properties().pageableMemoryAccessUsesHostPageTables == 0;

  auto turn = node_context.take_turn(probe);
  const auto deadline = std::chrono::steady_clock::now() + time_to_speed_up;
  for (int round = 0; round < rounds || (may_speed_up(link) && std::chrono::steady_clock::now() < deadline); ++round) {
    if (round == rounds && turn) turn.unlock();
    probe.on_device(fmt::format("copy {}", round + 1));
    const kernels::patterns::WordPattern pattern(probe.take_seed(), round);
    trips.start(pattern, drills.at(round));
    if (over_pcie && round % 4 == 3) sample_pcie_link(gpu.device(), link);
    if (const auto error = trips.finish(pattern)) {
      probe.wrong(*error);
      return;
    }
  }

  probe.result.readings = {link};
  probe.result.figures = {{"gb_per_s", std::min(trips.to_host_gb_per_s, trips.to_gpu_gb_per_s)},
                          {"to_host_gb_per_s", trips.to_host_gb_per_s},
                          {"to_gpu_gb_per_s", trips.to_gpu_gb_per_s}};
  probe.verified();
}

}  // namespace sanity::probes
