#pragma once

#include <filesystem>
#include <string>

#include "core/model/measurement.hpp"

namespace sanity::store {

// What the passive checks keep from one look to the next, in state_dir/watch. Writing throws std::system_error.
class NodeMemory {
 public:
  explicit NodeMemory(const std::filesystem::path& state_dir) : folder_(state_dir / "watch") {}

  // Nothing, if the file is missing or damaged: the check then starts afresh.
  Readings recall(const std::string& check) const;
  void remember(const std::string& check, const Readings& readings) const;

  // The id of the boot in which the node was out of service for this check's fault; empty once that is dealt with.
  std::string drained_in_boot(const std::string& check) const;
  void set_drained(const std::string& check, const std::string& boot_id) const;

 private:
  std::filesystem::path folder_;
};

std::string encode(const Readings& readings);
Readings decode_readings(std::string_view text);

}  // namespace sanity::store
