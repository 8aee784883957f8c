#include "benchmarks/watch/simulated_watch.hpp"

#include <algorithm>

namespace sanity::simulation {

Names node_names(const JobShape& shape) {
  Names names;
  // Even the smallest job has two nodes, so that their clocks differ.
  for (int node = 1; node <= std::max(2, shape.ranks / 8); ++node) names.push_back("n" + std::to_string(node));
  return names;
}

SimulatedCluster::SimulatedCluster(const JobShape& shape, std::uint64_t seed)
    : job_(shape, seed), names_(node_names(shape)) {
  const int count = static_cast<int>(names_.size());
  nodes_.reserve(count);
  for (int node = 0; node < count; ++node)
    nodes_.emplace_back(job_, node, shape.ranks / count, report_seconds(count), next_digest(seed, node + 1));
}

std::vector<SentReport> SimulatedCluster::run_until(double time) {
  std::vector<SentReport> sent = std::exchange(under_way_, {});
  for (SimulatedNode& node : nodes_) node.run_until(time, job_, sent);
  std::ranges::sort(sent, {}, &SentReport::arrives);
  for (; !sent.empty() && sent.back().arrives > time; sent.pop_back()) under_way_.push_back(std::move(sent.back()));
  return sent;
}

InquiryReply healthy_reply(const Inquiry& inquiry) {
  InquiryReply reply{inquiry.topic, inquiry.pid};
  if (inquiry.topic != Topic::links) return reply;
  reply.addresses = {{"eth0", "127.0.0.1"}};
  if (!inquiry.targets.empty()) reply.links = {"eth0"};
  return reply;
}

void SimulatedHost::tick_until(double time) {
  while (ticks_at_ <= time) {
    const WatchOrders orders = watch_.tick(ticks_at_);
    for (const auto& [node, inquiry] : orders.inquiries) watch_.hear(node, healthy_reply(inquiry));
    for (const std::uint32_t node : orders.hosts_to_call) watch_.hear_of_host(node, true);
    observe_(watch_, orders, ticks_at_);
    ticks_at_ += watch_.tick_seconds();
  }
}

void SimulatedHost::hear(std::span<const SentReport> reports, double until) {
  for (const SentReport& sent : reports) {
    tick_until(sent.arrives);
    decode_report(sent.body, report_);
    watch_.hear(sent.node, report_, sent.arrives);
  }
  tick_until(until);
}

void SimulatedHost::follow(SimulatedCluster& cluster) {
  const double horizon = cluster.job().horizon();
  hear(cluster.run_until(horizon), horizon);
}

}  // namespace sanity::simulation
