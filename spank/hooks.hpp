#pragma once

extern "C" {
#include <slurm/spank.h>
}

// What the plugin does in each of Slurm's programs. A false result stops the submission or the command.
namespace sanity {

// In sbatch, salloc and srun.
void register_options(spank_t spank);
bool hand_on_request(spank_t spank);
bool gate_command(spank_t spank);

// In slurmstepd. A failure there would drain the node, so these report none.
void start_warden(spank_t spank);
void gate_task(spank_t spank);
void let_go_of_warden();
void note_task_exit(spank_t spank);

}  // namespace sanity
