// Runs the passive checks, each in a worker of its own so that one that hangs hides no other, and applies their rules.
// Root's stages also keep what the rules wish to remember.
#pragma once

#include "engine/node/runner.hpp"

namespace sanity::engine {

Measurements look(const Runner& runner, const std::vector<std::string>& passive_checks);

// The node is out of service with these findings. If a later look finds it in service, an administrator has dealt
// with those of the passive checks.
void note_drained(const Config& config, const Findings& findings);

}  // namespace sanity::engine
