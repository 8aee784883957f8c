// What the plugin does in each of Slurm's programs. A false result stops the submission or the command.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/config/request.hpp"

extern "C" {
#include <slurm/spank.h>
}

namespace sanity::spank {

// If that is the value of --sanity-check, prints the checks and options, and ends the command.
void exit_if_help(std::string_view checks);
// The same for sbatch's command line. sbatch shows a plugin its options only after it has read the script, for which
// it waits on its standard input if none is named.
void help_before_script();

// In sbatch, salloc and srun.
void register_options(spank_t spank);
bool hand_on_request(spank_t spank);
bool gate_command(spank_t spank);
// Once for each component of the job. Adds the job's segment size to the request.
bool admit_spares(Request& request);

// In srun: runs `stage` with these arguments, and says whether the step may be launched. If the step's credential
// would expire first, the step is launched with its tasks held, and they are released or killed later.
bool wait_for_checks(std::uint32_t job, const std::vector<std::string>& arguments);

// In slurmstepd. A failure there would drain the node, so these report none.
void start_root_side(spank_t spank);
void prepare_hold(spank_t spank);
void gate_task(spank_t spank);
void wait_for_release();
void note_task_exit(spank_t spank);
// As root, and then in each task with its owner's rights.
void mark_batch_host(spank_t spank);
void offer_profiler(spank_t spank);

// 0 if Slurm does not tell.
std::uint32_t item(spank_t spank, spank_item_t which);
bool is_batch_step(spank_t spank);
// Empty if the job has no such variable.
std::string job_variable(spank_t spank, const std::string& name);

}  // namespace sanity::spank
