// One node of a simulated job. It writes its ranks' memory as the library would, each GPU by a clock of its own, and
// the daemon's code reads that by the node's clock.
#pragma once

#include <memory>

#include "benchmarks/watch/simulated_job.hpp"
#include "core/watch/node_ranks.hpp"

namespace sanity::simulation {

struct SentReport {
  double arrives = 0;  // at the batch host
  std::uint32_t node = 0;
  std::string body;
};

// A rank's pid is its number and this.
constexpr int first_pid = 1000;

class SimulatedNode {
 public:
  SimulatedNode(const SimulatedJob& job, std::uint32_t node, int ranks, double interval, std::uint64_t seed);

  // Up to the job's horizon.
  void run_until(double time, SimulatedJob& job, std::vector<SentReport>& sent);

 private:
  class OwnClock {
   public:
    explicit OwnClock(Dice& dice) : offset_(dice.uniform() * 1e6), rate_(1 + dice.normal(50e-6)) {}

    double seconds(double time) const { return offset_ + rate_ * time; }
    std::uint64_t ns(double time) const { return static_cast<std::int64_t>(seconds(time) * 1e9); }

   private:
    double offset_;
    double rate_;
  };
  struct Unmap {
    void operator()(RankMemory* memory) const;
  };
  struct Rank {
    int number = 0;
    OwnClock gpu;
    std::unique_ptr<RankMemory, Unmap> memory;
    // Of its operations, those that the job no longer has, and how many of the others have come so far.
    std::uint64_t dropped = 0;
    std::size_t enqueued = 0;
    std::size_t started = 0;
    std::size_t finished = 0;
  };

  void write_until(double time, Rank& rank, const std::vector<TrueOperation>& operations) const;

  std::uint32_t node_;
  Dice dice_;
  OwnClock host_;
  std::vector<Rank> ranks_;
  NodeRanks reader_;
  double polls_at_;
  double last_arrival_ = 0;
};

}  // namespace sanity::simulation
