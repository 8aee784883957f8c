// What each rank sends in a collective, and what it must receive.
#pragma once

#include "kernels/patterns.hpp"

namespace sanity::kernels::patterns {

enum class Collective : std::uint8_t { allreduce, allgather, alltoall, swap };

// What one rank puts into a collective, and must get out of it. Each element is a whole number above zero that
// depends on its source, its destination and the sequence number, so that nothing stale or misdelivered passes.
class Payload {
 public:
  // `elements` is the result's length, which an all-gather or all-to-all divides evenly. `peer` is that of a swap.
  constexpr Payload(Collective collective, int ranks, int rank, int peer, std::uint64_t elements, int sequence)
      : summands_(ranks, sequence),
        collective_(collective),
        rank_(rank),
        peer_(peer),
        elements_(elements),
        part_(elements / ranks) {}

  constexpr std::uint64_t inputs() const { return collective_ == Collective::allgather ? part_ : elements_; }
  constexpr std::uint64_t outputs() const { return elements_; }

  constexpr float input(std::uint64_t index) const {
    return collective_ == Collective::allreduce ? summands_.share(rank_, index) : sent_by(rank_, index);
  }

  constexpr float output(std::uint64_t index) const {
    switch (collective_) {
      case Collective::allreduce:
        return summands_.sum(index);
      case Collective::allgather:
        return sent_by(index / part_, index % part_);
      case Collective::alltoall:
        return sent_by(index / part_, rank_ * part_ + index % part_);
      default:
        return sent_by(peer_, index);
    }
  }

 private:
  constexpr float sent_by(std::uint64_t rank, std::uint64_t index) const {
    return summands_.share(0, rank * elements_ + index);
  }

  Summands summands_;
  Collective collective_;
  int rank_;
  int peer_;
  std::uint64_t elements_;
  std::uint64_t part_;
};

}  // namespace sanity::kernels::patterns
