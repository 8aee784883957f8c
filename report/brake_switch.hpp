#pragma once

#include <filesystem>

#include "core/brake.hpp"

// The file `brake` in shared_dir, and a node's copy of it in state_dir: "on" or "off", and the time of the last
// release.
namespace sanity {

// Off, if there is no such file or it is damaged.
BrakeSwitch read_brake_switch(const std::filesystem::path& folder);
void write_brake_switch(const std::filesystem::path& folder, const BrakeSwitch& setting);

}  // namespace sanity
