// Limits how many failed tasks of one array have their nodes checked again, since a bug fails them all.
#pragma once

#include <cstdint>
#include <optional>

#include "base/text.hpp"

namespace sanity::store {

constexpr int rechecks_of_an_array = 3;
constexpr std::chrono::minutes recheck_window{10};

// One of the array's turns in the present window, as a file that gives it back when it is removed. Nothing if all are
// taken. `root` is shared_dir or state_dir. Throws std::system_error.
std::optional<fs::path> take_recheck_turn(const fs::path& root, std::uint32_t array, std::int64_t now);

}  // namespace sanity::store
