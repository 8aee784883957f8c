// A job's id as people type it.
#pragma once

#include "slurm/client.hpp"

namespace sanity::cli {

struct AskedJob {
  std::uint32_t id = 0;
  bool one_task = false;  // it was written ARRAY_TASK. One of the tasks has the array's own id.
};

// Throws InputError, or Error for a task of an array that neither Slurm nor the records know.
AskedJob find_job(const slurm::Client& slurm, const Config& config, std::string_view typed);

}  // namespace sanity::cli
