#pragma once

#include "prolog/root_side.hpp"

// The job owner's side. Each of these returns halt_status to keep the script or the command from running.
namespace sanity::prolog {

// In the batch step, before the script.
int hold_script(const engine::StageArguments& arguments, int restart);

// In srun, before its tasks.
int hold_command(const engine::StageArguments& arguments);

// The task of the step through which hold_command reaches root: passes its standard input on to the warden.
int plead();

}  // namespace sanity::prolog
