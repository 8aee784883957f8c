// Our recent drains, for the brake: symbolic links shared_dir/drains/NUMBER whose target is the text "TIME NODE".
// Only one node can make a link of a given name, even over NFS, so nodes that fail together count each other exactly.
// These throw std::system_error.
#pragma once

#include <string>
#include <vector>

#include "core/policy/brake.hpp"

namespace sanity::store {

class DrainLog {
 public:
  explicit DrainLog(const fs::path& shared_dir) : folder_(shared_dir / "drains") {}

  std::vector<LoggedDrain> read() const;
  // Enters as many of the nodes as the brake's window has room for, from the first. Returns their entries' names.
  std::vector<std::string> enter(const std::vector<std::string>& nodes, const Brake& brake, std::time_t now,
                                 std::time_t released_at) const;
  // For a node that was not drained after all.
  void withdraw(const std::string& entry) const;

 private:
  fs::path folder_;
};

}  // namespace sanity::store
