#include "probes/checks/models/alone.hpp"

#include "probes/checks/models/exact_kernels.hpp"

namespace sanity::probes {

void train_alone(const Probe& probe, Workspace& workspace, const LoneTraining& training, Measurement& measurement) {
  std::unique_ptr<Model> model;
  const auto train = [&](const TrainingDrills& drills) {
    probe.on_host("allocation");
    // The memory may hold only one model.
    model.reset();
    model = training.make_model();
    Trainer trainer(probe, workspace, *model, {}, drills);
    trainer.warm_up();
    ProcessGroups none;
    return trainer.train(training.steps, none);
  };
  workspace.seed = measurement.seed.value();
  Replayed runs{.first = train(training.drills)};
  workspace.moved = true;
  runs.replay = train({.slowdown = training.drills.slowdown});
  workspace.moved = false;
  conclude_alone(measurement, runs, training.flops_per_step);
  test_library_kernels(probe, workspace, measurement);
}

}  // namespace sanity::probes
