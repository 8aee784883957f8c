// The operations of a training job, in true time. A collective starts on each rank when that arrives, and ends for all
// shortly after the last has. Nothing here knows how the watch judges.
#pragma once

#include <random>
#include <span>
#include <vector>

#include "core/watch/node_report.hpp"

namespace sanity::simulation {

// SplitMix64, since the Mersenne twister would take much of the time.
struct RandomBits {
  using result_type = std::uint64_t;
  std::uint64_t state = 0;

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()() {
    std::uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
};

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : bits_{RandomBits{seed}()} {}

  double uniform() { return static_cast<double>(bits_() >> 11) * 0x1p-53; }
  int below(int count) { return static_cast<int>(uniform() * count); }
  double normal(double deviation) { return deviation * normal_(bits_); }
  double lognormal(double median, double deviation) { return median * std::exp(normal(deviation)); }

 private:
  RandomBits bits_;
  std::normal_distribution<double> normal_;
};

enum class Model : std::uint8_t { ddp, ddp_network, tensor, fsdp, fsdp_network, pipeline };
inline constexpr std::array model_names = {"ddp", "ddp-network", "tensor", "fsdp", "fsdp-network", "pipeline"};

// The noise is in standard deviations of a rank's time for its work. Only `spread` is measured.
struct JobShape {
  Model model = Model::ddp;
  int ranks = 8;
  double step_seconds = 1;  // of work
  double spread = 0.006;    // from one GPU to the next, which lasts
  double jitter = 0.005;    // of each rank from step to step, and as much again for each stretch of work
  double wander = 0;        // of each rank, over about a minute
  int logged_bytes = 4;     // in an all-reduce at every tenth step
};

enum class Pause : std::uint8_t {
  one_rank,    // writes a checkpoint or evaluates, and the others wait in a barrier
  all_ranks,   // write their shards or compile, each for a time of its own
  evaluation,  // forward passes on all ranks
};

struct TrueOperation {
  std::uint32_t slot = 0;
  Signature signature = 0;
  double enqueued = 0;
  double started = 0;
  double finished = 0;
};

class SimulatedJob {
 public:
  SimulatedJob(const JobShape& shape, std::uint64_t seed);

  void step();
  void pause(Pause kind, double seconds);
  void slow_down(int rank, double share) { ranks_[rank].lasting *= 1 + share; }
  double slower(int rank) const { return ranks_[rank].lasting - 1; }
  void set_slower(int rank, double share) { ranks_[rank].lasting = 1 + share; }

  // Every operation that is enqueued before this time has been made.
  double horizon() const;
  // By slot.
  std::vector<QueueState> queues_of(int rank) const;
  // For the rank's node to take. They are in the order of each of their three times.
  std::vector<TrueOperation>& operations_of(int rank) { return ranks_[rank].operations; }

 private:
  enum Slot : std::uint8_t { world, data, tensor, stages, to_next, from_next, to_previous, from_previous };
  struct Rank {
    double lasting = 1;
    double wander = 0;
    double pace = 1;           // in this step
    double working_until = 0;  // its stream of work, and NCCL's
    double talking_until = 0;
    std::vector<TrueOperation> operations;
  };

  void draw_paces();
  void work(Rank& rank, double share);
  void work(double share);
  void wait();
  void collective(Slot slot, NcclCall call, std::uint64_t bytes, double share);
  void data_parallel_step(double transfer);
  void tensor_pass(double share);
  void sharded_forward(double gather);
  void sharded_step(double gather);
  void pass_between_stages(int first, int stage, bool forward, bool backward);
  void pipeline_step(int first);
  double sharded_gather() const;

  JobShape shape_;
  int group_;  // ranks next to each other, that share a layer or form a pipeline
  Dice dice_;
  std::vector<Rank> ranks_;
  double common_pace_ = 0;
  int steps_ = 0;
};

}  // namespace sanity::simulation
