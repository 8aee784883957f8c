// Reading and replacing whole files. These throw std::system_error.
#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

namespace sanity::inline base {

std::string read_file(const fs::path& file);
// Nothing only if there is no such file. One that is there and cannot be read is an error.
std::optional<std::string> read_if_there(const fs::path& file);

// By rename, so that a reader finds the whole text or the earlier one. So does a reboot, unless `sync` is false, which
// is for what a job must not wait for. Makes the folder if need be.
void replace_file(const fs::path& file, std::string_view text, bool sync = true);

}  // namespace sanity::inline base
