// What the watch tells a job's owner without being asked.
#pragma once

#include <cstdint>

namespace sanity::inline core {

enum class WatchNews : std::uint8_t { pause, pause_ended, stalled, mismatch, straggler, slow_network, unwatched };

}  // namespace sanity::inline core
