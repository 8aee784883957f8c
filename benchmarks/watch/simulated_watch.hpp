// A simulated job with its nodes, and the batch host that hears them.
#pragma once

#include <functional>

#include "benchmarks/watch/simulated_node.hpp"
#include "core/watch/job_watch.hpp"

namespace sanity::simulation {

Names node_names(const JobShape& shape);

class SimulatedCluster {
 public:
  SimulatedCluster(const JobShape& shape, std::uint64_t seed);

  SimulatedJob& job() { return job_; }
  const Names& names() const { return names_; }
  // Runs the nodes up to a time within the job's horizon. Returns the reports that have come, in their order.
  std::vector<SentReport> run_until(double time);

 private:
  SimulatedJob job_;
  Names names_;
  std::vector<SimulatedNode> nodes_;
  std::vector<SentReport> under_way_;
};

// What a healthy node answers.
InquiryReply healthy_reply(const Inquiry& inquiry);

class SimulatedHost {
 public:
  using Observer = std::function<void(const JobWatch& watch, const WatchOrders& orders, double now)>;

  // Under `restart`, with the default limits. `observe` is called after each tick.
  SimulatedHost(const Names& nodes, Observer observe)
      : watch_(nodes, {.mode = Watch::restart}), observe_(std::move(observe)) {}

  void hear(std::span<const SentReport> reports, double until);
  // Up to the job's horizon.
  void follow(SimulatedCluster& cluster);

 private:
  void tick_until(double time);

  JobWatch watch_;
  Observer observe_;
  NodeReport report_;
  double ticks_at_ = 0;
};

}  // namespace sanity::simulation
