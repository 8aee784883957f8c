#include <fmt/format.h>

#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/checks/compute/memory_sizes.hpp"
#include "probes/checks/compute/round_drills.hpp"
#include "probes/checks/compute/word_buffer.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

std::optional<WordBuffer> take_largest(const Gpu& gpu, const std::vector<std::size_t>& sizes) {
  for (const std::size_t bytes : sizes) {
    try {
      return WordBuffer(gpu, bytes);
    } catch (const ProbeFailure& failure) {
      if (failure.outcome != Outcome::checker_error || bytes == sizes.back()) throw;
    }
  }
  return std::nullopt;
}

}  // namespace

void check_memory(Probe& probe, Gpu& gpu, NodeContext& /*node_context*/) {
  probe.on_device("allocation");
  std::size_t free = 0;
  std::size_t total = 0;
  require(cudaMemGetInfo(&free, &total), "allocation");
  // Reclaiming the page cache is the host's work.
  const bool coherent = gpu.properties().pageableMemoryAccessUsesHostPageTables != 0;
  if (coherent) probe.on_host("allocation");
  // What a copy of a GPU finds in use is the other copies'.
  const auto taken = take_largest(gpu, memory_sizes(free, gpu.is_copy() ? free : total, coherent));
  if (!taken) {
    probe.not_applicable(fmt::format("{} MiB of the GPU's memory are in use", (total - free) >> 20U));
    return;
  }
  const int rounds = 2 * static_cast<int>(probe.setting("memory.passes", 1));
  const RoundDrills drills(probe, gpu.position(), "slow-memory", "wrong-memory", rounds);
  const WordBuffer& memory = *taken;

  const Mark begun;
  const Mark ended;
  double seconds = 0;
  for (int round = 0; round < rounds; ++round) {
    probe.on_device(fmt::format("pattern {}", round + 1));
    const kernels::patterns::WordPattern pattern(probe.take_seed(), round);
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
