// Finds ranks whose own work takes longer than that of their peers, so that the others wait. Ranks leave a collective
// together, so each needs only its own clock: the latecomer has the longest gap before it, and the shortest kernel.
#pragma once

#include <map>
#include <unordered_map>

#include "core/model/rank_signs.hpp"
#include "core/watch/watched_ranks.hpp"

namespace sanity::inline core {

struct SlowRank {
  RankId reference;  // a rank of the same role that keeps the usual pace
  double slower = 0;
  double cost = 0;
  double lost_seconds = 0;  // by each of the job's ranks
  double seen_at = 0;
};

class StragglerFinder {
 public:
  // A step is judged without the ranks that have not reported it within `patience`.
  explicit StragglerFinder(double patience) : patience_(patience) {}

  void hear(RankId rank, const StepTimes& step, double now);
  // Judges the steps that are complete.
  void judge(double now);
  // Forgets the ranks and the roles that have made no step for long.
  void tidy(double now);

  const std::map<RankId, SlowRank>& stragglers() const { return stragglers_; }
  // How many times as long as at the job's best even the last rank to arrive spends in NCCL's kernels, as a slow link
  // brings about; 0 unless that matters.
  double network_slowdown() const;

 private:
  static constexpr std::size_t window = 16;

  // The latest values, in no order.
  struct Window {
    std::array<float, window> values{};
    std::size_t count = 0;

    void add(double value) { values[count++ % window] = static_cast<float>(value); }
    double latest() const { return values[(count + window - 1) % window]; }
    // These two leave out the highest and the lowest eighth, so that a stall now and then does not count.
    double mean() const;
    double deviation() const;
  };
  struct History {
    Window slower;  // than the median rank
    Window beyond;  // than the slowest other rank that is no straggler
    Window spared;  // the share of a step that it waits less than its peers
    int high = 0;   // how many values of `slower` a straggler could have
    // The mean of `slower` over all whole windows, and over all but the last, in which a slowdown may have begun.
    double level = 0;
    double earlier_level = 0;
    int windows = 0;
    bool is_named = false;
    double seen_at = 0;

    void add(double value);
  };
  struct Sample {
    RankId rank;
    StepTimes times;
    History* history = nullptr;  // these two while its step is judged
    double slower = 0;
  };
  struct OpenStep {
    double first_at = 0;
    std::vector<Sample> samples;
  };
  struct Role {
    std::map<std::uint64_t, OpenStep> open;  // by index
    std::size_t size = 0;                    // its ranks, by the latest steps
    double seen_at = 0;
    Window jitter;
    Window transfer;
    double best_transfer = 0;
    double network_slowdown = 0;
  };
  struct Usual {
    RankId rank;
    double waiting = 0;
    double seconds = 0;
    double jitter = 0;                // of a rank's `slower`, from step to step
    double doubt = 1;                 // a factor on that, which a few ranks tell only roughly
    double spread = 0;                // of healthy ranks' `slower`, which lasts
    double deviations = 0;            // by which a straggler stands out from them
    std::array<double, 2> slowest{};  // the two highest `slower` of the ranks that are not named
  };

  static double spread_among(const std::vector<Sample>& samples, double jitter);
  static bool stands_out(const History& history, double error, const Usual& usual);
  void judge_step(Role& role, std::vector<Sample>& samples, double now);
  static void judge_network(Role& role, const std::vector<Sample>& samples, double seconds);
  void judge_rank(const Sample& sample, const Usual& usual, double now);

  double patience_;
  std::unordered_map<std::uint64_t, Role> roles_;
  std::unordered_map<std::uint64_t, History> histories_;  // by RankId::key
  std::map<RankId, SlowRank> stragglers_;
};

struct StragglerBlame {
  StragglerCause cause = StragglerCause::unknown;
  std::string evidence;
};

// From the GPU of a straggler, beside that of its reference.
StragglerBlame blame_straggler(const GpuSigns& own, const GpuSigns& reference);

}  // namespace sanity::inline core
