// Like HOME, which it replaces, the folder of the check `storage` is part of a worker's environment.
#pragma once

#include <string>

namespace sanity::inline core {

constexpr const char* storage_dir_variable = "SANITY_STORAGE_DIR";

inline std::string storage_dir_setting(const std::string& folder) {
  return std::string(storage_dir_variable) + "=" + folder;
}

}  // namespace sanity::inline core
