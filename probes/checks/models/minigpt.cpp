#include "probes/checks/compute/gpu_checks.hpp"

#include "probes/checks/models/fitness.hpp"
#include "probes/checks/models/gpt.hpp"

namespace sanity::probes {

void check_minigpt(Probe& probe, Gpu& gpu, NodeContext& /*node_context*/) {
  require_bf16(gpu);
  probe.on_host("the loading of cuBLASLt");
  const GptShape shape = fitted(minigpt_shape, free_bytes_of(gpu));
  const int steps = static_cast<int>(probe.setting("minigpt.steps", default_training_steps));
  Workspace workspace(gpu);
  Gpt model(workspace, shape, {});
  ProcessGroups none;
  const Replayed runs =
      Trainer(probe, workspace, model, {}, TrainingDrills::take(probe, gpu.position())).train_twice(steps, none);
  conclude_alone(probe.result, runs, shape.flops());
  probe.result.workload =
      describe_workload(gpu, std::to_string(steps) + " steps of a " + shape.describe(), workspace.describe());
}

}  // namespace sanity::probes
