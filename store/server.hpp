// Which machine a node is, as its vendor knows it.
#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace sanity::store {

// What the firmware does not say is empty.
struct Server {
  std::string vendor;
  std::string model;
  std::string serial;
  std::string board_serial;  // of the mainboard
  std::string bios;
  std::string kernel;

  bool operator==(const Server&) const = default;
};

// From DMI, whose serial numbers only root may read.
Server identify_server(const fs::path& sysroot);

// From a node's folder. It is empty if there is no file; or if that cannot be read, which is added to `unreadable`.
Server read_server(const fs::path& folder, std::vector<std::string>& unreadable);
// Writes only what has changed. Throws std::system_error.
void publish_server(const fs::path& folder, const Server& server);

}  // namespace sanity::store
