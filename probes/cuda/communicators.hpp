#pragma once

#include <nccl.h>

#include <functional>
#include <vector>

#include "probes/cuda/gpu.hpp"
#include "probes/team/group.hpp"

namespace sanity {

// NCCL over every selected GPU of every node, shared by all collective checks. Ranks run node by node.
// The communicators are never destroyed: that takes seconds, and the worker's exit does as well.
class Communicators {
 public:
  // Learns from the group how many GPUs each node has.
  Communicators(Group& group, std::vector<Gpu>& gpus);

  int ranks() const { return ranks_; }
  int rank_of(const Gpu& gpu) const { return first_rank_ + gpu.position(); }
  std::vector<Gpu>& gpus() const { return gpus_; }

  // Creates this node's contexts, all at once.
  void open(const Probe& probe);
  // All nodes call this together; only the first call does anything. Returns NCCL's name and version.
  std::string connect(const Probe& probe);

  // Queues one collective: `call` makes NCCL's call for each GPU.
  void launch(const std::function<ncclResult_t(const Gpu&, ncclComm_t)>& call);
  // Waits for a mark, or for NCCL to report that it will never be reached.
  void wait(const Mark& mark);

 private:
  void require(ncclResult_t result, std::string_view doing);
  void abort();

  Group& group_;
  std::vector<Gpu>& gpus_;
  int ranks_ = 0;
  int first_rank_ = 0;
  std::vector<ncclComm_t> communicators_;
  bool connected_ = false;
};

}  // namespace sanity
