// Runs the site's own scripts, as part of `host`. No worker does it, since one that is killed cannot stop them in
// good order, and one that fails must not leave a required script out.
#pragma once

#include "engine/node/runner.hpp"

namespace sanity::engine {

// Runs those that are due, side by side, and returns a reading for each. Root's stages remember the results.
Readings run_scripts(const Runner& runner);

// How much of the stage's time the checks before `host` must leave.
std::chrono::seconds time_for_required_scripts(const Runner& runner);

}  // namespace sanity::engine
