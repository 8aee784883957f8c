// Which shared libraries a program of ours would fail to find.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/config/config.hpp"

namespace sanity::doctor {

// With the search path that the program gets, and with those that it loads only when it needs them.
std::vector<std::string> libraries_missing_for(const std::filesystem::path& program, const Config& config);

}  // namespace sanity::doctor
