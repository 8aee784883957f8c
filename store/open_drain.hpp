// Whether a node's latest drain has ended, from the names of its incidents alone, since this is asked after each
// prolog.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "core/config/config.hpp"

namespace sanity::store {

// The time of the latest drain that was on file `before`, unless a resume has followed it. One that still waits in this
// node's outbox counts too.
std::optional<std::int64_t> open_drain_time(const Config& config, const std::string& node,
                                            std::int64_t before = std::numeric_limits<std::int64_t>::max());

}  // namespace sanity::store
