// Which of a node's GPUs Slurm has given to a job.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/protocol/work.hpp"

namespace sanity::slurm {

// The job's GPUs on this node, from what Slurm gives a prolog: SLURM_JOB_GPUS, which holds indices into the node's
// GRES, and CUDA_VISIBLE_DEVICES, which may have their UUIDs. They are named by UUID or minor number, which mean the
// same inside and outside the job's cgroup. A job that asked for no GPU gets the CPU.
// Where they cannot be told, the selection's mapping says so, and nothing is thrown.
Selection select_job_gpus(std::string_view indices, std::string_view visible, const std::string& node,
                          const fs::path& gres_conf, const fs::path& sysroot, const fs::path& slurm_bin_dir);

// The GPUs that gres.conf lists for the node and Slurm uses; 0 where it leaves them to AutoDetect.
int count_gres_gpus(const std::string& node, const fs::path& gres_conf);

// A device file for each of the node's GPUs that Slurm hands out. Throws std::runtime_error if they cannot be known.
std::vector<fs::path> gres_gpu_files(const std::string& node, const fs::path& gres_conf, const fs::path& sysroot);

fs::path gres_conf_path();

}  // namespace sanity::slurm
