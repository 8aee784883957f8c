// A small file of our own that may be missing, damaged or of another release.
#pragma once

#include "base/files.hpp"
#include "base/json.hpp"

namespace sanity::store {

// Nothing in each of those cases.
template <typename Value>
std::optional<Value> read_json_file(const fs::path& file) {
  try {
    return parse_json<Value>(read_file(file));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace sanity::store
