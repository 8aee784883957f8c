#include <fmt/core.h>

#include "kernels/known_answers.hpp"
#include "probes/checks/compute/answer_check.hpp"
#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/devices/cuda/gpu.hpp"

namespace sanity::probes {
namespace {

constexpr int answer_rounds = 4;
// CUDA does not promise where a block runs, so there are more rounds while an SM has had none.
constexpr int most_rounds = 16;
constexpr int blocks_per_sm = 16;

// SM numbers may have gaps, so the drill picks one that it has seen.
kernels::known_answers::PlantedError seeded_error(std::uint64_t seed,
                                                  const std::vector<kernels::known_answers::Answers>& all_answers) {
  const BitFlip flip = seeded_flip(seed, 64);
  return {all_answers[flip.element % all_answers.size()].sm,
          static_cast<kernels::known_answers::Unit>(seed % kernels::known_answers::units),
          std::uint64_t{1} << flip.bit};
}

}  // namespace

void check_sdc(Probe& probe, Gpu& gpu, NodeContext& /*node_context*/) {
  const auto drill = probe.take_drill("wrong-sdc", gpu.position());
  const std::size_t sms = gpu.properties().multiProcessorCount;
  const auto shared_words = static_cast<int>(gpu.properties().sharedMemPerBlockOptin / sizeof(std::uint64_t));
  const int blocks = static_cast<int>(sms) * blocks_per_sm;
  probe.on_device("allocation");
  const auto on_device = allocate_on_device<kernels::known_answers::Answers>(blocks);

  AnswerCheck answer_check;
  kernels::known_answers::PlantedError planted;
  for (int round = 0; round < answer_rounds || (round < most_rounds && answer_check.covered() < sms); ++round) {
    probe.on_device(fmt::format("round {} of known answers", round + 1));
    require(kernels::compute_answers(on_device.get(), blocks, round, shared_words, planted, gpu.stream()),
            "the known answers");
    const kernels::known_answers::Answers model = reference_answers(round, shared_words);
    const auto all_answers = gpu.fetch(on_device.get(), blocks, "the known answers");
    answer_check.mark(all_answers, model);
    if (drill && round == 0) planted = seeded_error(drill->seed, all_answers);
  }
  answer_check.conclude(probe, sms);
}

}  // namespace sanity::probes
