// What root's checks can reach on a node. They start through srun --no-allocate, which Slurm gives no GPU and one CPU,
// and then leave the step's cgroups. doctor goes the same way.
#pragma once

#include <string>
#include <vector>

#include "tools/doctor/diagnostic.hpp"

namespace sanity::doctor {

struct GpuFile {
  fs::path path;
  int error = 0;  // of opening it; ETIMEDOUT if that did not return
};

struct AccessFacts {
  std::string leave_error;  // why the step's cgroups could not be left
  int cpus = 0;
  int cpus_online = 0;
  std::vector<GpuFile> gpus;
  std::string gres_error;  // why the GPUs' files are not known
  bool gpus_are_no_gres = false;
};

// Opens the files of the node's GPUs, and counts this process's CPUs.
AccessFacts survey_access(const std::string& node, const fs::path& gres_conf, const fs::path& sysroot);

// Unlike the other rules, this says what is right too.
Diagnostics judge_access(const AccessFacts& access);

}  // namespace sanity::doctor
