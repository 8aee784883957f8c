#pragma once

#include <filesystem>
#include <string>

#include "core/measurement.hpp"

namespace sanity {

// What the passive checks keep from one look to the next, in state_dir/watch. Writing throws std::system_error.
class NodeMemory {
 public:
  explicit NodeMemory(const std::filesystem::path& state_dir) : folder_(state_dir / "watch") {}

  // Nothing, if the file is missing or damaged: the check then starts afresh.
  Readings recall(const std::string& check) const;
  void remember(const std::string& check, const Readings& readings) const;

  // Whether the node was out of service at some time since the check last looked.
  bool was_drained(const std::string& check) const;
  void set_drained(const std::string& check, bool drained) const;

 private:
  std::filesystem::path folder_;
};

std::string encode(const Readings& readings);
Readings decode_readings(std::string_view text);

}  // namespace sanity
