// Whether a GPU can train the models, and the workload that it then has.
#pragma once

#include "probes/checks/models/trainer.hpp"

namespace sanity::probes {

constexpr int default_training_steps = 6;

// Both throw ProbeFailure.
void require_bf16(const Gpu& gpu);
std::size_t free_bytes_of(const Gpu& gpu);

// All that decides the bits of a model's steps on this GPU. `algorithms` is long, and only its digest is kept.
std::string describe_workload(const Gpu& gpu, const std::string& model, const std::string& algorithms, Seed seed);

}  // namespace sanity::probes
