// A GPU's training by itself, in which it must prove every kernel with no peer to vouch for it.
#pragma once

#include "probes/checks/models/trainer.hpp"

namespace sanity::probes {

struct LoneTraining {
  std::function<std::unique_ptr<Model>()> make_model;  // in the workspace
  int steps;
  double flops_per_step;
  TrainingDrills drills;
};

// Trains on the data of the measurement's seed, replays that on other SMs and addresses, and tests the libraries'
// kernels. It concludes the measurement but for its workload.
void train_alone(const Probe& probe, Workspace& workspace, const LoneTraining& training, Measurement& measurement);

}  // namespace sanity::probes
