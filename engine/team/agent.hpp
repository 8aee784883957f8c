#pragma once

#include <cstdint>

#include "core/config/config.hpp"

namespace sanity::engine {

// The one task on each node of the gate's step or of root's confirmation. It supervises the workers for the commands
// on its standard input, and ends when that does.
int run_agent(Stage stage, std::uint32_t job, int restart);

}  // namespace sanity::engine
