#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/work.hpp"

namespace sanity {

// The job's GPUs on this node, from what Slurm gives a prolog: SLURM_JOB_GPUS, which holds indices into the node's
// GRES, and CUDA_VISIBLE_DEVICES, which names MIG instances. With no GPU, the CPU. Throws InputError.
Selection select_job_gpus(std::string_view indices, std::string_view visible, const std::string& node,
                          const std::filesystem::path& gres_conf);

// The GPUs that gres.conf lists for the node; 0 where it leaves them to AutoDetect.
int count_gres_gpus(const std::string& node, const std::filesystem::path& gres_conf);

std::filesystem::path gres_conf_path();

}  // namespace sanity
