#pragma once

#include "core/config.hpp"
#include "core/config_reader.hpp"

namespace sanity {

// The groups history, notify and sweep.
Keys operations_keys(Config& config);

}  // namespace sanity
