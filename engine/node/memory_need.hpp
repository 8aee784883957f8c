// How much of the job's memory the gate's workers need.
#pragma once

#include "engine/node/runner.hpp"

namespace sanity::engine {

// The gate's workers count against the job's memory limit, and one that passed it would be killed, perhaps with the
// job's own tasks. Throws std::runtime_error, with what the owner should ask for, if these checks would not fit.
void require_memory(const Runner& runner, const std::vector<std::string>& checks);

}  // namespace sanity::engine
