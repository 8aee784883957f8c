#include "probes/checks/compute/gpu_checks.hpp"

#include "probes/checks/models/alone.hpp"
#include "probes/checks/models/fitness.hpp"
#include "probes/checks/models/gpt.hpp"

namespace sanity::probes {

void check_minigpt(Probe& probe, Gpu& gpu, NodeContext& /*node_context*/) {
  require_bf16(gpu);
  probe.on_host("the loading of cuBLASLt");
  const GptShape shape = fitted(minigpt_shape, free_bytes_of(gpu));
  const int steps = static_cast<int>(probe.setting("minigpt.steps", default_training_steps));
  const Seed seed = probe.take_seed();
  Workspace workspace(gpu, LibraryDrills::take(probe, gpu.position()));
  const auto make_model = [&] { return std::make_unique<Gpt>(workspace, shape, Seat()); };
  train_alone(probe, workspace, {make_model, steps, shape.flops(), TrainingDrills::take(probe, gpu.position())},
              probe.result);
  probe.result.workload =
      describe_workload(gpu, std::to_string(steps) + " steps of a " + shape.describe(), workspace.describe(), seed);
}

}  // namespace sanity::probes
