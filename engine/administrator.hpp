// Who runs a command as root.
#pragma once

#include <string>

namespace sanity::engine {

// The person behind sudo, or else the one who logged in before su, or else the user of this process.
std::string administrator();

}  // namespace sanity::engine
