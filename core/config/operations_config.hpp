// The groups history, notify and sweep.
#pragma once

#include "core/config/config.hpp"
#include "core/config/reader.hpp"

namespace sanity::inline core {

Keys operations_keys(Config& config);

}  // namespace sanity::inline core
