#pragma once

#include "engine/job_context.hpp"

namespace sanity::prolog {

// Whether a job that asked for nothing has a gate, or warnings or earlier tries to hear of, as an exit status.
int say_if_root_side_is_needed(std::uint32_t job);

// Root, beside a step whose task waits for the verdict: has the gate run, confirms what it reports, and acts.
int run_root_side(const engine::StageArguments& arguments);

}  // namespace sanity::prolog
