#include "probes/checks/compute/sdc.hpp"

#include <fmt/format.h>

#include "kernels/instruction_tests.hpp"
#include "kernels/known_answers.hpp"
#include "kernels/number_names.hpp"
#include "probes/checks/compute/answer_check.hpp"
#include "probes/checks/compute/fault_models.hpp"
#include "probes/checks/compute/gpu_checks.hpp"
#include "probes/checks/compute/instruction_vote.hpp"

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

cudaError_t launch_instruction(const Gpu& gpu, const kernels::InstructionRun& run) {
  if (run.instruction.opcode != kernels::Opcode::wgmma) return kernels::test_instruction(run, gpu.stream());
  return gpu.capability() == 90 ? kernels::test_wgmma(run, gpu.stream()) : cudaErrorNotSupported;
}

}  // namespace

void test_known_answers(Probe& probe, const Gpu& gpu, Seed seed, const kernels::PlantedFault& fault) {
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
    const std::uint64_t data = seed * most_rounds + round;
    require(
        kernels::compute_answers(on_device.get(), blocks, data, shared_words, planted, gpu.armed(fault), gpu.stream()),
        "the known answers");
    const kernels::known_answers::Answers model = reference_answers(data, shared_words);
    const auto all_answers = gpu.fetch(on_device.get(), blocks, "the known answers");
    answer_check.mark(all_answers, model);
    if (drill && round == 0) planted = seeded_error(drill->seed, all_answers);
  }
  answer_check.conclude(probe, sms);
}

void test_instructions(Probe& probe, const Gpu& gpu, Seed seed, const kernels::PlantedFault& fault) {
  const int sms = gpu.properties().multiProcessorCount;
  const auto on_device = allocate_on_device<kernels::SmDigests>(sms);
  InstructionVote vote(sms);
  for (const kernels::Instruction instruction : tested_instructions()) {
    const std::string name = describe(instruction);
    for (int round = 0; round < most_rounds && !vote.has_reached_all(instruction); ++round) {
      probe.on_device(name);
      const cudaError_t error = launch_instruction(
          gpu, {instruction, kernels::patterns::noise(seed, kernels::patterns::seed_from(name)), on_device.get(), sms,
                static_cast<int>(gpu.properties().sharedMemPerBlockOptin), gpu.armed(fault)});
      if (error == cudaErrorNotSupported) break;
      require(error, name);
      vote.add(instruction, gpu.fetch(on_device.get(), sms, name));
    }
  }
  vote.conclude(probe);
}

void check_sdc(Probe& probe, Gpu& gpu, NodeContext& /*node_context*/) {
  const Seed seed = probe.take_seed();
  const kernels::PlantedFault fault = take_fault_model(probe, gpu.position());
  test_known_answers(probe, gpu, seed, fault);
  if (probe.result.outcome == Outcome::verified) test_instructions(probe, gpu, seed, fault);
}

}  // namespace sanity::probes
