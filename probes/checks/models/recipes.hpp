// Chooses the model and its layout for a joint training run.
#pragma once

#include "probes/checks/models/convolution.hpp"
#include "probes/checks/models/trainer.hpp"

namespace sanity::probes {

// The libraries of one GPU, which outlive its models.
struct Libraries {
  Libraries(const Gpu& gpu, const LibraryDrills& drills) : workspace(gpu, drills) {}

  std::string algorithms() const { return workspace.describe() + (convolutions ? convolutions->describe() : ""); }

  Workspace workspace;
  std::optional<Convolutions> convolutions;
};

struct ModelMaker {
  std::string description;
  double flops;  // of one replica's step
  std::function<std::unique_ptr<Model>(Libraries&, Seat)> make;
};

// What megatron or resnet is, on these nodes and with this much memory.
struct Recipe {
  Layout layout;
  std::string arrangement;  // the layout, in words
  int steps;
  ModelMaker joint;
  // What every GPU first trains by itself. It is the same in any layout, so that all are each other's peers.
  ModelMaker rehearsal;
};

Recipe choose_recipe(const Probe& probe, const std::vector<int>& gpus_by_node, std::size_t free_bytes);

}  // namespace sanity::probes
