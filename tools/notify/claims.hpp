// What has been told already: small files in `notified` under state_dir or shared_dir, each written once and kept for
// a time. These throw std::system_error.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/text.hpp"

namespace sanity::notify {

class Claims {
 public:
  // Those about incidents, which last a day.
  explicit Claims(const fs::path& root);
  // Those about one node, which last a week unless they are renewed.
  Claims(const fs::path& root, const std::string& node);

  // True for exactly one of all who ask for a name, on whichever node.
  bool take(const std::string& name, const std::string& text = "") const;
  std::optional<std::string> read(const std::string& name) const;
  std::map<std::string, std::string> all() const;  // the texts by name
  void renew(const std::string& name) const;
  void drop(const std::string& name) const;

 private:
  void drop_older_than(std::chrono::days age) const;

  fs::path folder_;
};

}  // namespace sanity::notify
