// Which of the node's GPUs are the job's.
#pragma once

#include <string>
#include <vector>

#include "core/protocol/work.hpp"

namespace sanity::probes {

// Sets `own` on every GPU, and returns the ids that name none. `mig_parents` has the GPU's UUID for each MIG id.
std::vector<std::string> mark_own(Readings& gpus, const Selection& selection,
                                  const std::map<std::string, std::string>& mig_parents);

// A selection of `visible` GPUs gets the ids of CUDA_VISIBLE_DEVICES, or all positions.
Selection spell_out(Selection selection, std::size_t gpu_count);

}  // namespace sanity::probes
