// Hands the plugin the variables that a script is to have, through the file at `variables_fd`.
#pragma once

#include "core/policy/script_environment.hpp"
#include "engine/job_context.hpp"

namespace sanity::prolog {

// A job with spares gets the size that it asked for even if they could not be given back. Returns lines for its owner.
Lines set_script_variables(const engine::StageArguments& arguments, const ScriptStart& start);

}  // namespace sanity::prolog
