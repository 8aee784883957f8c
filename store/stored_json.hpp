// JSON files that carry the number of their format.
#pragma once

#include <stdexcept>

#include "core/protocol/json.hpp"

namespace sanity::store {

// Such a file is sound, and must be left as it is.
struct NewerFormat : std::runtime_error {
  explicit NewerFormat(int format)
      : std::runtime_error("it has format " + std::to_string(format) +
                           ", which needs a later release of sanity-check") {}
};

// Throws NewerFormat, or another std::exception if the file is missing or damaged.
Json read_stored(const fs::path& file, int known_format);
void write_stored(const fs::path& file, int format, Json json);

}  // namespace sanity::store
