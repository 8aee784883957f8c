// The ranks of one job on one node, and when the batch host is to hear of them.
#pragma once

#include <utility>

#include "core/watch/rank_reader.hpp"

namespace sanity::inline core {

class NodeRanks {
 public:
  // `phase`, from 0 to 1, spreads the reports of a job's nodes over their interval.
  NodeRanks(double interval, double phase) : interval_(interval), phase_(phase) {}

  // The memory must last until its id is removed, or added again.
  void add(int pid, const RankMemory& memory, double now) {
    remove(pid);
    readers_.try_emplace(pid, memory, pid, now);
  }
  void remove(int pid) { readers_.erase(pid); }
  void recall(int pid, const QueueName& queue) {
    if (const auto reader = readers_.find(pid); reader != readers_.end()) reader->second.recall(queue);
    is_urgent_ = true;
  }

  // Once in each rank_poll_seconds. Returns a report if one is due.
  std::optional<NodeReport> poll(const auto& state_of, double now) {
    for (auto& [pid, reader] : readers_) is_urgent_ = reader.poll(state_of(pid), now) || is_urgent_;
    if (!std::exchange(is_urgent_, false) && now < due_at_.value_or(now)) return {};
    // A little early, so that the rhythm of the polls does not make each report late.
    due_at_ = now + interval_ * (due_at_ ? 1 : phase_) - rank_poll_seconds / 2;
    NodeReport report;
    for (auto& [pid, reader] : readers_) report.push_back(reader.report(now));
    return report;
  }

 private:
  double interval_;
  double phase_;
  std::map<int, RankReader> readers_;
  std::optional<double> due_at_;
  bool is_urgent_ = false;
};

}  // namespace sanity::inline core
