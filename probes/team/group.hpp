#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "probes/worker/failure.hpp"

namespace sanity {

// The workers of one collective, one per node. Every member makes the same calls in the same order.
// A lost peer throws ProbeFailure with Outcome::device_error.
class Group {
 public:
  virtual ~Group() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual std::string_view transport() const = 0;
  // `all` has an equal part for each rank. This rank's is filled in on entry, and every one on return.
  virtual void allgather(std::span<std::byte> all) = 0;
  // Sums in place.
  virtual void allreduce(std::span<float> values) = 0;
  // Waits for all members, so that none exits while another still needs its connections.
  virtual void leave() = 0;
};

// Everyone's value, by rank.
template <typename Value>
  requires std::is_trivially_copyable_v<Value>
std::vector<Value> gather(Group& group, const Value& mine) {
  std::vector<Value> all(group.size(), mine);
  group.allgather(std::as_writable_bytes(std::span(all)));
  return all;
}

// A failure that every member knows of, so the group is still in step.
struct AgreedFailure : ProbeFailure {
  using ProbeFailure::ProbeFailure;
};

// Runs a local step that may fail, such as an allocation. If it fails on any member, all throw AgreedFailure,
// where they would otherwise wait for that member until their deadline.
void prepare_together(Group& group, const std::function<void()>& step);

}  // namespace sanity
