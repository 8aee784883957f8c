// Counts how often in a row each of a node's checks was inconclusive.
#pragma once

#include <string>

#include "core/model/record.hpp"

namespace sanity::notify {

// Counts the record in state_dir; once, if it is given twice running. Says which checks have just been inconclusive
// too often in a row, and mostly nothing. Throws std::system_error.
std::string follow_streaks(const fs::path& state_dir, const Record& record, int inconclusive_in_a_row);

// Tells the record from every other of its node.
std::string identity_of(const Record& record);

}  // namespace sanity::notify
