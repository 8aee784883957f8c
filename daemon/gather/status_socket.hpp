// The socket at which a job's owner, or root, gets its status. Nothing is ever read from it, and no write waits.
#pragma once

#include "base/descriptor.hpp"

namespace sanity::daemon {

class StatusSocket {
 public:
  // Throws std::system_error.
  StatusSocket(const fs::path& path, uid_t owner);

  void accept_askers(double now);
  // How long the first has waited; nothing if there is none.
  std::optional<double> waited(double now) const {
    return askers_.empty() ? std::nullopt : std::optional(now - since_);
  }
  void answer(std::string_view text);

 private:
  static constexpr std::size_t most_askers = 16;

  Descriptor listener_;
  std::vector<Descriptor> askers_;
  double since_ = 0;
};

}  // namespace sanity::daemon
