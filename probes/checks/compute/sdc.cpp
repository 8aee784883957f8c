#include <fmt/core.h>

#include "kernels/known_answers.hpp"
#include "probes/checks/compute/answer_check.hpp"
#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/devices/cuda/gpu.hpp"

namespace sanity {
namespace {

constexpr int exam_rounds = 4;
// CUDA does not promise where a block runs, so there are more rounds while an SM has had none.
constexpr int most_rounds = 16;
constexpr int blocks_per_sm = 16;

// SM numbers may have gaps, so the drill picks one that it has seen.
exam::Slip seeded_slip(std::uint64_t seed, const std::vector<exam::Sheet>& sheets) {
  const BitFlip flip = seeded_flip(seed, 64);
  return {sheets[flip.element % sheets.size()].sm, static_cast<exam::Unit>(seed % exam::units),
          std::uint64_t{1} << flip.bit};
}

}  // namespace

void check_sdc(Probe& probe, Gpu& gpu, Chassis& /*chassis*/) {
  const auto drill = probe.take_drill(DrillKind::wrong_sdc, gpu.position());
  const std::size_t sms = gpu.properties().multiProcessorCount;
  const auto shared_words = static_cast<int>(gpu.properties().sharedMemPerBlockOptin / sizeof(std::uint64_t));
  const int blocks = static_cast<int>(sms) * blocks_per_sm;
  probe.on_device("allocation");
  const auto on_device = allocate_on_device<exam::Sheet>(blocks);

  Marking marking;
  exam::Slip slip;
  for (int round = 0; round < exam_rounds || (round < most_rounds && marking.covered() < sms); ++round) {
    probe.on_device(fmt::format("round {} of known answers", round + 1));
    require(kernels::sit_exam(on_device.get(), blocks, round, shared_words, slip, gpu.stream()), "the known answers");
    const exam::Sheet model = model_sheet(round, shared_words);
    const auto sheets = gpu.fetch(on_device.get(), blocks, "the known answers");
    marking.mark(sheets, model);
    if (drill && round == 0) slip = seeded_slip(drill->seed, sheets);
  }
  marking.conclude(probe, sms);
}

}  // namespace sanity
