// Messages between a team's workers, whatever carries them.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/protocol/work.hpp"

namespace sanity::probes {

// One message. Its other end names the same lane and length.
struct Transfer {
  int peer = 0;
  std::span<std::byte> bytes;
  bool outgoing = false;
  int lane = 0;  // messages on different lanes do not queue behind each other
};

// Told of a peer that an exchange is waiting for, whenever that changes.
using Waiting = std::function<void(int peer)>;

// What carries messages between the workers of a team. A lost peer throws ProbeFailure with Outcome::device_error.
class Wire {
 public:
  virtual ~Wire() = default;

  virtual int rank() const = 0;
  virtual std::string_view name() const = 0;
  // Carries all at once, so that neither a full buffer nor a silent peer holds up the rest.
  // There is at most one transfer for each peer, lane and direction.
  virtual void exchange(std::vector<Transfer> transfers, const Waiting& waiting) = 0;
  virtual void close() {}
};

inline std::string member_name(const Team& team, int rank) {
  return rank < std::ssize(team.members) ? team.members[rank] : "rank " + std::to_string(rank);
}

}  // namespace sanity::probes
