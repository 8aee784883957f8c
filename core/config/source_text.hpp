// Looks at a configuration's text for what libconfig would misread without a word.
#pragma once

#include <string>

#include "base/text.hpp"

namespace sanity::inline core {

// The file's text, ready for libconfig. The files that it includes from `folder` are looked at too. Throws InputError,
// with a message that is to follow the file's name and a colon.
std::string read_config_text(const fs::path& file, const fs::path& folder);

}  // namespace sanity::inline core
