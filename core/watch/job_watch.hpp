// The watch of one job on its batch host: it hears the nodes, and says what to ask them, what to tell the owner, and
// when to end the try. It does no input or output, so a simulation runs it as it is.
#pragma once

#include "core/watch/diagnosis.hpp"
#include "core/watch/job_status.hpp"
#include "core/watch/mismatch.hpp"
#include "core/watch/pauses.hpp"
#include "core/watch/straggler_cases.hpp"
#include "core/watch/watch_news.hpp"

namespace sanity::inline core {

struct WatchSettings {
  Watch mode = Watch::report;
  double stall_seconds = 300;
  double settle_seconds = 10;  // that a cut link or a dead process gets to come back
};

struct WatchOrders {
  std::vector<NodeInquiry> inquiries;
  std::vector<std::uint32_t> hosts_to_call;  // silent nodes that ranks wait for
  std::vector<WatchNews> news;
  // There is positive evidence of a fault, or the owner's limit has passed. It stays set while that is so.
  bool end_try = false;
};

class JobWatch {
 public:
  JobWatch(const Names& nodes, const WatchSettings& settings);

  void hear(std::uint32_t node, const NodeReport& report, double now);
  void hear(std::uint32_t node, const InquiryReply& reply);
  // What came of a call to a silent node.
  void hear_of_host(std::uint32_t node, bool answers);
  // Slurm has suspended the job, so its pause does not count.
  void excuse_pause(double now);
  // The try may not be ended after all: not at all, or not for now.
  void only_report() { settings_.mode = Watch::report; }
  void postpone_end(double now) { postponed_until_ = now + 600; }
  // Someone is waiting for the status, which is worth stacks and calls.
  void want_details(double now) { wanted_until_ = now + 3; }

  double tick_seconds() const { return interval_ / 4; }
  WatchOrders tick(double now);
  // Whether it is about to learn more.
  bool is_forming(double now) const;
  // As of the last tick.
  bool is_in_unusual_pause() const { return pauses_.is_unusual(); }
  JobPace pace() const;
  JobStatus status() const;

 private:
  // Over the ranks that are alive.
  struct Census {
    int ranks = 0;
    int in_use = 0;
    RankIds stopped;
    std::uint64_t operations = 0;
    double quiet_seconds = 0;  // since any rank moved
    bool has_silent_node = false;
  };
  // Medians and means, which cost too much for each tick.
  struct Figures {
    int unwatched = 0;
    double step_seconds = 0;
    double waiting_share = 0;
    double operations_per_second = 0;
  };

  void take_census(double now);
  void take_figures(double now, WatchOrders& orders);
  Hang look_for_hang(double now) const;
  void follow_mismatch(double now, WatchOrders& orders);
  void follow_pause(double now, WatchOrders& orders);
  void inquire(double now, WatchOrders& orders);
  bool has_evidence(double now) const;
  bool has_stalled() const;
  double pause_seconds() const;

  WatchSettings settings_;
  double interval_;
  WatchedRanks ranks_;
  MismatchFinder mismatches_;
  StragglerFinder stragglers_;
  StragglerCases cases_;
  Diagnosis diagnosis_;
  PauseLog pauses_;

  Census census_;
  Figures figures_;
  Hang hang_;                         // as the diagnosis had it at the last tick
  std::optional<Mismatch> mismatch_;  // once all nodes have had time to report on it
  bool is_mismatch_forming_ = false;
  double recalled_for_ = -1;  // the found_at of the mismatch whose history was asked for, and of the one told of
  double told_mismatch_ = -1;
  double excused_until_ = -1e9;
  double awake_seconds_ = 0;  // since then
  double postponed_until_ = 0;
  double wanted_until_ = -1;
  double figures_at_ = -1e9;
  double tidied_at_ = 0;
  double hosts_called_at_ = -1e9;
  double all_watched_at_ = 0;
  double network_fast_at_ = 0;
  std::set<WatchNews> told_;
  bool is_pause_news_ = false;
  bool is_ending_ = false;
};

}  // namespace sanity::inline core
