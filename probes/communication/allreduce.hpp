#pragma once

#include <cstdint>
#include <span>

#include "kernels/patterns.hpp"
#include "probes/team/group.hpp"
#include "probes/worker/probe.hpp"
#include "probes/worker/sabotage.hpp"

namespace sanity {

struct AllreducePlan {
  int ranks = 0;        // on all nodes
  int local_ranks = 1;  // on this one
  std::int64_t default_bytes = 0;
  int default_iterations = 0;
  int queue = 1;  // all-reduces that may be under way at once
};

struct Reduction {
  double seconds = 0;
  std::uint64_t wrong_elements = 0;
  std::uint64_t first_wrong = 0;
  std::string wrong_device;
};

// The device's side of the allreduce check.
class Reducer {
 public:
  virtual ~Reducer() = default;

  virtual AllreducePlan plan() const = 0;
  // Local work, which may fail on one node alone.
  virtual void allocate(std::size_t elements) = 0;
  // Returns the library and transport, for the workload.
  virtual std::string connect() = 0;
  // Begins to fill, reduce and verify, with a Sabotage for each local rank. `finish` waits for the oldest under way.
  virtual void start(const patterns::Summands& summands, std::span<const Sabotage> sabotage) = 0;
  virtual Reduction finish() = 0;
};

void check_allreduce(Probe& probe, Group& group, Reducer& reducer);

class Communicators;
void check_allreduce_on_gpus(Probe& probe, Group& group, Communicators& communicators);
void check_allreduce_on_cpu(Probe& probe, Group& group);

}  // namespace sanity
