#include "core/protocol/watch_message.hpp"

namespace sanity::inline core {

SANITY_JSON_FIELDS(WatchMessage, restart, lines, stall)

}  // namespace sanity::inline core
