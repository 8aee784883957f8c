// What has been told already: small files in `notified` under state_dir or shared_dir, each written once and kept for
// a day. These throw std::system_error.
#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

namespace sanity::notify {

class Claims {
 public:
  explicit Claims(const fs::path& root);

  // True for exactly one of all who ask for a name, on whichever node.
  bool take(const std::string& name, const std::string& text = "") const;
  std::optional<std::string> read(const std::string& name) const;

 private:
  fs::path folder_;
};

}  // namespace sanity::notify
