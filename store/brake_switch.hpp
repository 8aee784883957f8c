// The file `brake` in shared_dir, and a node's copy of it in state_dir: "on" or "off", and the time of the last
// release.
#pragma once

#include <optional>
#include <string>

#include "core/policy/brake.hpp"

namespace sanity::store {

std::string encode(const BrakeSwitch& setting);
std::optional<BrakeSwitch> decode_brake_switch(const std::string& text);

// Nothing, if it was never set. Throws std::system_error if the file cannot be read or is damaged.
std::optional<BrakeSwitch> read_brake_switch(const fs::path& folder);
void write_brake_switch(const fs::path& folder, const BrakeSwitch& setting);

}  // namespace sanity::store
