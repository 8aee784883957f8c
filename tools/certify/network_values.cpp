#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

constexpr auto port_error_counters =
    std::to_array<std::string_view>({"link_downed", "link_error_recovery", "symbol_error", "port_rcv_errors",
                                     "local_link_integrity_errors", "excessive_buffer_overrun_errors"});
constexpr auto nvlink_error_counters = std::to_array<std::string_view>({"nvlink_errors", "nvlink_recoveries"});

double number_in(const Reading& reading, const std::string& key) {
  return reading.numbers.contains(key) ? static_cast<double>(reading.numbers.at(key)) : NAN;
}

// Both ends report a pair.
std::vector<NodePair> pairs_in(const Measurements& views) {
  std::vector<NodePair> pairs;
  for (const Measurement& view : views) {
    for (const Reading& reading : view.readings) {
      if (view.outcome != Outcome::verified || !reading.numbers.contains("round")) continue;
      if (!comes_before(view.node, reading.subject)) continue;
      MetricValues& values = pairs.emplace_back(NodePair{view.node, reading.subject}).values;
      put(values, "round", number_in(reading, "round"));
      put(values, "latency_us", number_in(reading, "latency_ns") / 1e3);
      for (const std::string kind : {"", "best_", "quiet_"}) {
        put(values, kind + "gb_per_s", number_in(reading, kind + "kb_per_s") / 1e6);
      }
    }
  }
  return pairs;
}

std::vector<double> column_of(const std::vector<NodePair>& pairs, const std::string& key) {
  std::vector<double> column;
  column.reserve(pairs.size());
  for (const NodePair& pair : pairs) column.push_back(pair.values.at(key));
  return column;
}

double routing_spread(const std::vector<NodePair>& pairs) {
  const auto rates = column_of(pairs, "gb_per_s");
  return percent_behind(quantile(rates, 0.1), quantile(rates, 0.9));
}

// A node is held to its best pair, so that a slow partner does not count against it.
void add_pair_values(Certificate& certificate) {
  std::array<std::vector<double>, 2> by_distance;
  std::vector<double> slowdowns;
  for (const NodePair& pair : certificate.pairs) {
    GradedNode& first = node_named(certificate, pair.first);
    GradedNode& second = node_named(certificate, pair.second);
    const double latency = pair.values.at("latency_us");
    for (GradedNode* end : {&first, &second}) {
      put(end->values, "pair_gb_per_s",
          std::fmax(end->value("pair_gb_per_s").value_or(NAN), pair.values.at("best_gb_per_s")));
      put(end->values, "latency_us", std::fmin(end->value("latency_us").value_or(NAN), latency));
    }
    if (!first.place.leaf.empty() && !second.place.leaf.empty()) {
      by_distance.at(first.place.leaf == second.place.leaf ? 0 : 1).push_back(latency);
    }
    if (pair.values.contains("quiet_gb_per_s")) {
      slowdowns.push_back(percent_behind(pair.values.at("gb_per_s"), pair.values.at("quiet_gb_per_s")));
    }
  }
  for (const auto& [devices, group] : like_nodes(certificate)) {
    compare_likes(group, "pair_gb_per_s", "pair_behind_percent");
    compare_likes(group, "latency_us", "latency_behind_percent",
                  [](double own, double median) { return percent_behind(1 / own, 1 / median); });
  }

  MetricValues& values = certificate.cluster.values;
  put(values, "same_switch_latency_us", median(by_distance[0]));
  put(values, "cross_switch_latency_us", median(by_distance[1]));
  put(values, "competing_slowdown_percent", median(slowdowns));
  if (const auto latencies = column_of(certificate.pairs, "latency_us"); latencies.size() > 1) {
    put(values, "latency_spread_percent", percent_behind(quantile(latencies, 0.1), quantile(latencies, 0.9)));
  }
  if (!slowdowns.empty()) put(values, "routing_spread_percent", routing_spread(certificate.pairs));
}

void add_routing_values(const Evidence& evidence, MetricValues& values) {
  const auto off = pairs_in(evidence.static_pairings);
  const auto on = pairs_in(evidence.adaptive_pairings);
  put(values, "static_routing_spread_percent", routing_spread(off));
  put(values, "adaptive_routing_spread_percent", routing_spread(on));
  put(values, "adaptive_routing_gain_percent",
      100 * (median(column_of(on, "gb_per_s")) / median(column_of(off, "gb_per_s")) - 1));
}

void add_rail_values(const Measurements& rails, Certificate& certificate) {
  std::map<std::pair<std::string, std::string>, double> best;
  for (const Measurement& view : rails) {
    for (const Link& link : view.links)
      best[{view.node, link.rail}] = std::max(best[{view.node, link.rail}], link.gb_per_s);
  }
  for (const auto& [end, gb_per_s] : best) {
    GradedNode& node = node_named(certificate, end.first);
    put(node.values, "slowest_rail_gb_per_s", std::fmin(node.value("slowest_rail_gb_per_s").value_or(NAN), gb_per_s));
  }
}

using Rises = std::map<std::string, std::vector<double>, std::less<>>;  // by counter, one for each port or GPU

std::map<std::string, Rises> rises_by_node(const NetworkLoad& load) {
  std::map<std::pair<std::string, std::string>, const Reading*> before;
  for (const Measurement& look : load.before) {
    for (const Reading& reading : look.readings) before[{look.node, reading.subject}] = &reading;
  }
  std::map<std::string, Rises> rises;
  for (const Measurement& look : load.after) {
    for (const Reading& reading : look.readings) {
      const auto earlier = before.find({look.node, reading.subject});
      if (earlier == before.end()) continue;
      for (const auto& [counter, count] : reading.numbers) {
        // A fall is a reset, and says nothing.
        const double rise = static_cast<double>(count) - number_in(*earlier->second, counter);
        if (rise >= 0) rises[look.node][counter].push_back(rise);
      }
    }
  }
  return rises;
}

double total_of(const Rises& rises, std::span<const std::string_view> counters) {
  double total = NAN;
  for (const auto& [counter, each] : rises) {
    if (std::ranges::count(counters, counter) == 0) continue;
    for (const double rise : each) total = std::fmax(total, 0) + rise;
  }
  return total;
}

void add_load_values(const NetworkLoad& load, Certificate& certificate) {
  auto rises = rises_by_node(load);
  for (const Measurement& view : load.views) {
    const auto gb_per_s = figure_of(view);
    if (!gb_per_s) continue;
    MetricValues& values = node_named(certificate, view.node).values;
    Rises& own = rises[view.node];
    values["alltoall_gb_per_s"] = *gb_per_s;
    put(values, "nvlink_errors_per_minute", 60 * total_of(own, nvlink_error_counters) / view.seconds);
    put(values, "port_errors_per_minute", 60 * total_of(own, port_error_counters) / view.seconds);

    // A port with under a hundredth of the busiest one's traffic serves something else, such as storage.
    std::vector<double>& sent = own["port_xmit_data"];
    if (sent.empty() || view.transport != Transport::rdma) continue;
    const double most = std::ranges::max(sent);
    std::erase_if(sent, [&](double words) { return words < most / 100; });
    if (sent.size() > 1) put(values, "rail_imbalance_percent", percent_behind(std::ranges::min(sent), most));
  }
}

}  // namespace

void add_network_values(const Evidence& evidence, Certificate& certificate) {
  certificate.pairs = pairs_in(evidence.pairings);
  add_pair_values(certificate);
  add_routing_values(evidence, certificate.cluster.values);
  add_rail_values(evidence.rails, certificate);
  add_load_values(evidence.load, certificate);

  std::vector<double> rates;
  std::vector<double> latencies;
  for (const Measurement& view : evidence.pairings) {
    const auto gb_per_s = figure_of(view);
    if (!gb_per_s) continue;
    rates.push_back(*gb_per_s);
    latencies.push_back(view.figures.at("latency_us"));
  }
  put(certificate.cluster.values, "allreduce_gb_per_s", median(rates));
  put(certificate.cluster.values, "allreduce_latency_us", median(latencies));
}

}  // namespace sanity::certify
