// All that `turn_lock` changes. It is for test clusters, whose nodes share one machine's devices.
#pragma once

#include <fcntl.h>

#include "base/file_lock.hpp"
#include "base/spawn.hpp"
#include "core/config/config.hpp"

namespace sanity::engine {

// How many of a team's nodes use the same device; 1 at any real site.
inline int nodes_per_device(const Config& config, std::size_t team_size) {
  return config.turn_lock.empty() ? 1 : static_cast<int>(team_size);
}

// NCCL refuses two ranks on one GPU, unless they seem to be on different hosts.
inline Environment separate_hosts(const Config& config, const std::string& node) {
  return config.turn_lock.empty() ? Environment() : Environment{{"NCCL_HOSTID", node}};
}

// Keeps the other nodes' checks off the devices while it is held. Throws std::system_error.
inline FileLock take_turn(const Config& config, const WaitLimit& limit) {
  if (config.turn_lock.empty()) return {};
  const std::string file = config.turn_lock;
  FileLock turn(Descriptor(checked(open(file.c_str(), O_RDONLY | O_CLOEXEC), "cannot open " + file)), limit);
  if (!turn.held()) throw std::system_error(EWOULDBLOCK, std::generic_category(), "cannot lock " + file);
  return turn;
}

}  // namespace sanity::engine
