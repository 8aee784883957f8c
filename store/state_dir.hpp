#pragma once

#include "core/config/config.hpp"

namespace sanity::store {

// Tries state_dir from another process. If it hangs, an empty folder under /run takes its place, so that the stage
// can still check the node and act.
Config with_sound_state_dir(Config config);

}  // namespace sanity::store
