#include <fmt/core.h>

#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/checks/compute/round_drills.hpp"
#include "probes/checks/compute/word_buffer.hpp"

namespace sanity::probes {
namespace {

// Our context and cuBLASLt's kernels take under 1 GiB. More is another job's, which NVML may not show in a container.
constexpr std::size_t most_of_our_own = std::size_t{2} << 30U;
// The rest is for the driver, which needs page tables and room to load the kernels.
constexpr std::size_t percent_of_free = 99;

}  // namespace

void check_memory(Probe& probe, Gpu& gpu, NodeContext& /*node_context*/) {
  probe.on_device("allocation");
  std::size_t free = 0;
  std::size_t total = 0;
  require(cudaMemGetInfo(&free, &total), "allocation");
  if (total - free > most_of_our_own) {
    probe.not_applicable(fmt::format("{} MiB of the GPU's memory are in use", (total - free) >> 20U));
    return;
  }
  const int rounds = 2 * static_cast<int>(probe.setting("memory.passes", 1));
  const RoundDrills drills(probe, gpu.position(), "slow-memory", "wrong-memory", rounds);
  const WordBuffer memory(gpu, free / 100 * percent_of_free);

  const Mark begun;
  const Mark ended;
  double seconds = 0;
  for (int round = 0; round < rounds; ++round) {
    probe.on_device(fmt::format("pattern {}", round + 1));
    const kernels::patterns::WordPattern pattern(round);
    const DrillEffect effect = drills.at(round);
    begun.record(gpu.stream());
    for (int repeat = 0; repeat < effect.repeats; ++repeat) {
      memory.write(pattern);
      memory.corrupt(effect);
      memory.check(pattern);
    }
    ended.record(gpu.stream());
    if (const auto error = memory.error()) {
      probe.wrong(fmt::format("{}, pattern {}", *error, round + 1));
      return;
    }
    seconds += ended.seconds_since(begun);
  }

  const auto bytes = static_cast<double>(memory.bytes());
  probe.result.figures = {{"gb_per_s", 2 * bytes * rounds / seconds / 1e9},
                          {"bytes", bytes},
                          {"percent_of_free", 100 * bytes / static_cast<double>(free)},
                          {"patterns", rounds}};
  probe.verified();
}

}  // namespace sanity::probes
