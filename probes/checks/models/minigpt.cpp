#include "probes/checks/models/minigpt.hpp"

#include "probes/checks/models/fitness.hpp"
#include "probes/checks/models/gpt.hpp"

namespace sanity {

void check_minigpt(Probe& probe, Gpu& gpu, Chassis& /*chassis*/) {
  require_bf16(gpu);
  probe.on_host("the loading of cuBLASLt");
  const GptShape shape = fitted(minigpt_shape, free_bytes_of(gpu));
  const int steps = static_cast<int>(probe.setting("minigpt.steps", default_training_steps));
  Workshop workshop(gpu);
  Gpt model(workshop, shape, {});
  Ties none;
  const Replayed runs =
      Trainer(probe, workshop, model, {}, TrainingDrills::take(probe, gpu.position())).train_twice(steps, none);
  conclude_alone(probe.result, runs, shape.flops());
  probe.result.workload =
      describe_workload(gpu, std::to_string(steps) + " steps of a " + shape.describe(), workshop.describe());
}

}  // namespace sanity
