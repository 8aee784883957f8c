// Keeps the sweep, and anybody else's test, off a node while an administrator tests it.
#pragma once

#include <optional>

#include "engine/node/sweep_lock.hpp"

namespace sanity::engine {

// Makes a running sweep give up. The result keeps the next one out; it is empty if state_dir is in trouble, which must
// not stop a test. Throws std::system_error if another test has the node.
std::optional<SweepLock> take_from_sweep(const Config& config);

}  // namespace sanity::engine
