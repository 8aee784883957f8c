// Resets this node's GPUs. NVML has no call for that, so a command does it.
#pragma once

#include "core/config/config.hpp"

namespace sanity::engine {

// All of them at once, which is the one way that works on every board, with or without Fabric Manager. The services
// that hold the GPUs open are stopped meanwhile. Throws std::runtime_error, with the command's last words.
void reset_gpus(const Config& config, const std::string& node);

}  // namespace sanity::engine
