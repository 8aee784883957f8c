// The messages of one connection, which are encrypted, authenticated and numbered.
#pragma once

#include <initializer_list>

#include "daemon/link/credentials.hpp"

namespace sanity::daemon {

enum class PacketKind : char {
  // From the caller.
  ping = 'p',
  start = 's',  // a task: its program's name and its arguments, with spaces between
  input = 'i',
  end_of_input = 'e',
  // From the daemon.
  welcome = 'W',
  pong = 'P',  // see Pong in heartbeat.hpp
  output = 'O',
  ended = 'E',
};

struct Packet {
  PacketKind kind = PacketKind::ping;
  std::string text;

  bool operator==(const Packet&) const = default;
};

constexpr std::size_t max_packet_text_bytes = 64 << 10;
constexpr std::size_t max_sealed_bytes = max_packet_text_bytes + 64;

enum class End : std::uint8_t { caller, daemon };

// The keys depend on a `challenge` that the daemon draws for each connection, so nothing that was recorded fits
// another. They depend on the daemon's node too, so a connection cannot be led to a different one.
class Seal {
 public:
  Seal(End end, const Secret& secret, const Secret& challenge, const std::string& node);

  std::string close(const Packet& packet);
  // Nothing unless it is the very next that the other end has closed.
  std::optional<Packet> open(std::string_view sealed);

 private:
  Secret sending_;
  Secret receiving_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

Secret random_secret();
// A keyed hash of the parts.
Secret derive(const Secret& key, std::initializer_list<std::string_view> parts);

inline std::string as_text(const Secret& secret) {
  return {secret.begin(), secret.end()};
}

}  // namespace sanity::daemon
