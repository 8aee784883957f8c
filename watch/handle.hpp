// What NCCL keeps for us in place of a pointer. A handle comes back late, twice or from another process, so it is a
// number that says all by itself, and nothing is ever read through it.
#pragma once

#include <bit>
#include <cstdint>

namespace sanity::watch {

// A real pointer's top bits are clear, so it reads as `none`.
enum class HandleKind : std::uint8_t { none, communicator, operation, channel, send, recv, first_step };

constexpr std::uint32_t index_mask = (1U << 21) - 1;
constexpr std::uint32_t process_mask = (1U << 9) - 1;
// NCCL has no more.
constexpr std::uint32_t most_channels = 64;

struct Handle {
  HandleKind kind = HandleKind::none;
  std::uint32_t process = 0;
  std::uint32_t channel = 0;
  std::uint32_t place = 0;  // in the ring of operations
  std::uint32_t queue = 0;
  std::uint32_t index = 0;  // the low bits of an operation's index in its queue, or a communicator's number
};

// From the top: the kind (3 bits), the process (9), the channel (6), the place (12), the queue (13), the index (21).
inline void* pack(const Handle& handle) {
  return std::bit_cast<void*>(static_cast<std::uint64_t>(handle.kind) << 61 | std::uint64_t{handle.process} << 52 |
                              std::uint64_t{handle.channel} << 46 | std::uint64_t{handle.place} << 34 |
                              std::uint64_t{handle.queue} << 21 | handle.index);
}

inline Handle unpack(const void* packed) {
  const auto bits = std::bit_cast<std::uint64_t>(packed);
  const auto field = [&](int shift, std::uint32_t mask) { return static_cast<std::uint32_t>(bits >> shift) & mask; };
  return {.kind = static_cast<HandleKind>(bits >> 61),
          .process = field(52, process_mask),
          .channel = field(46, most_channels - 1),
          .place = field(34, 0xfff),
          .queue = field(21, 0x1fff),
          .index = field(0, index_mask)};
}

}  // namespace sanity::watch
