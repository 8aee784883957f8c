#include "tools/certify/metrics.hpp"

#include <algorithm>

namespace sanity::certify {
namespace {

using enum Dimension;

constexpr double never = NAN;
constexpr Scope each_gpu = Scope::device;
constexpr Scope each_node = Scope::node;
constexpr Scope as_one = Scope::cluster;

constexpr std::string_view a_burn = "a burn";
constexpr std::string_view a_trend = "a burn of 20 s or more";
constexpr std::string_view likes = "three like devices";
constexpr std::string_view ecc = "a GPU with ECC";
constexpr std::string_view gpm = "GPM, from Hopper on";
constexpr std::string_view sensors = "a GPU's sensors";
constexpr std::string_view heat_trend = "a GPU's sensors, and a burn of 20 s or more";
constexpr std::string_view rack_map = "a rack map, and a GPU's sensors";
constexpr std::string_view two_nodes = "two nodes";
constexpr std::string_view three_nodes = "three nodes";
constexpr std::string_view four_nodes = "four nodes";
constexpr std::string_view switches = "pairs under one switch and under two, in Slurm's topology";
constexpr std::string_view routing = "four nodes, and NCCL over InfiniBand";
constexpr std::string_view a_checkpoint = "a checkpoint";
constexpr std::string_view combined = "the combined load";
constexpr std::string_view combined_likes = "three like devices under the combined load";
constexpr std::string_view combined_sensors = "a GPU's sensors under the combined load";

constexpr std::string_view see_straggler =
    "It slows when the whole node works: check its cooling, the NICs and disks beside it, and the power supplies.";
constexpr std::string_view see_gpu = "Compare its clocks and power with its peers'; if they are alike, replace it.";
constexpr std::string_view see_memory = "Run the check memory on it, and look at its remapped rows.";
constexpr std::string_view see_cooler = "Check the GPU's heat sink or cold plate, and the fans before it.";
constexpr std::string_view see_node_cooling = "Check the node's fans, filters and inlet.";
constexpr std::string_view see_link = "Check the node's cables, NICs and switch ports.";
constexpr std::string_view see_fabric = "Look for failed or oversubscribed uplinks, and at the routing.";
constexpr std::string_view see_client =
    "Check the node's disk, or its client of the file system and that one's network.";
constexpr std::string_view see_servers = "Look at the file system's servers, and at what else is using them.";

// clang-format off
constexpr auto metric_table = std::to_array<Metric>({
    {"tflops", compute, each_gpu, "sustained rate", "TFLOP/s", a_burn},
    {"rate_behind_percent", compute, each_gpu, "rate behind its peers", "%", likes, {5, 10, never}, see_gpu},
    {"rate_variation_percent", compute, each_gpu, "variation of the rate", "%", a_trend, {5, 15, never}, see_gpu},
    {"memory_gb_per_s", compute, each_gpu, "memory bandwidth", "GB/s", a_burn},
    {"memory_behind_percent", compute, each_gpu, "memory bandwidth behind its peers", "%", likes, {10, 20, never}, see_memory},
    {"memory_variation_percent", compute, each_gpu, "variation of memory bandwidth", "%", a_trend, {10, 25, never}, see_memory},
    {"ecc_corrected", compute, each_gpu, "corrected ECC errors", "", ecc, {0, 1000, never}, see_memory},
    {"ecc_corrected_late", compute, each_gpu, "corrected ECC errors in the second half", "", ecc, {never, 100, never}, see_memory},
    {"ecc_uncorrected", compute, each_gpu, "uncorrected ECC errors", "", ecc, {never, never, 0}, see_memory},
    {"sm_active_percent", compute, each_gpu, "SM activity", "%", gpm},
    {"tensor_active_percent", compute, each_gpu, "tensor activity", "%", gpm},
    {"kernel_running_percent", compute, each_gpu, "time with any kernel running (\"GPU utilisation\")", "%", sensors},
    {"combined_tflops", compute, each_gpu, "rate under the combined load", "TFLOP/s", combined},
    {"combined_loss_percent", compute, each_gpu, "rate under the combined load, behind its own in the burn", "%", combined},
    {"combined_behind_percent", compute, each_gpu, "rate under the combined load, behind its peers", "%", combined_likes, {6, 12, never}, see_gpu},
    {"combined_extra_loss_percent", compute, each_gpu, "straggles only under the combined load, by", "%", combined_likes, {4, 8, never}, see_straggler},

    {"final_celsius", thermal, each_gpu, "final temperature", "C", sensors},
    {"peak_celsius", thermal, each_gpu, "peak temperature", "C", sensors},
    {"peak_memory_celsius", thermal, each_gpu, "peak memory temperature", "C", "a memory sensor"},
    {"headroom_celsius", thermal, each_gpu, "thermal headroom", "C", sensors, {5, 2, never}, see_cooler, true},
    {"watts", thermal, each_gpu, "power", "W", sensors},
    {"power_percent", thermal, each_gpu, "power, of its limit", "%", sensors},
    {"sm_mhz", thermal, each_gpu, "final SM clock", "MHz", sensors},
    {"seconds_to_steady", thermal, each_gpu, "time to a steady temperature", "s", "a temperature that is steady for half of the burn"},
    {"seconds_to_throttle", thermal, each_gpu, "throttled for heat after", "s", "", {never, -1, never}, see_cooler},
    {"throttled_percent", thermal, each_gpu, "time throttled for heat", "%", sensors, {2, 10, 50}, see_cooler},
    {"slowdown_percent", thermal, each_gpu, "time in a hardware slowdown", "%", sensors, {2, 5, never}, see_cooler},
    {"lost_to_heat_percent", thermal, each_gpu, "rate lost to heat", "%", heat_trend, {4, 8, 20}, see_cooler},
    {"slow_when_hot_percent", thermal, each_gpu, "slow only when hot, by", "%", "three like GPUs, and a burn of 20 s or more", {3, 6, never}, see_cooler},
    {"above_node_celsius", thermal, each_gpu, "warmer than its node's GPUs by", "C", "three GPUs in a node", {18, 25, never}, see_cooler},
    {"above_slot_celsius", thermal, each_gpu, "warmer than its slot in other nodes by", "C", "three like GPU nodes", {10, 16, never}, see_cooler},
    {"combined_final_celsius", thermal, each_gpu, "final temperature under the combined load", "C", combined_sensors},
    {"combined_headroom_celsius", thermal, each_gpu, "thermal headroom under the combined load", "C", combined_sensors, {5, 2, never}, see_cooler, true},
    {"combined_throttled_percent", thermal, each_gpu, "time throttled for heat under the combined load", "%", combined_sensors, {2, 10, 50}, see_straggler},
    {"combined_rise_celsius", thermal, each_gpu, "warmer under the combined load than in the burn by", "C", combined_sensors, {10, 15, never}, see_node_cooling},
    {"combined_extra_rise_celsius", thermal, each_gpu, "warms more than its peers under the combined load by", "C", "three like GPUs under the combined load", {5, 8, never}, see_cooler},
    {"node_celsius", thermal, each_node, "median final temperature of its GPUs", "C", sensors},
    {"above_nodes_celsius", thermal, each_node, "warmer than the other nodes by", "C", "three like GPU nodes", {7, 12, never}, see_node_cooling},
    {"inlet_celsius", thermal, each_node, "inlet temperature", "C", "an inlet sensor, or a recorded value"},
    {"slot_spread_celsius", thermal, as_one, "spread between slots", "C", "two GPUs in a node"},
    {"rack_spread_celsius", thermal, as_one, "spread between racks", "C", rack_map, {7, 12, never}, "Check the air or water of the warmest rack."},
    {"position_spread_celsius", thermal, as_one, "spread between rack positions", "C", rack_map, {7, 12, never}, "Look for missing blanking panels, and for exhaust that reaches the inlets."},

    {"pair_gb_per_s", network, each_node, "bus bandwidth with its best partner", "GB/s", two_nodes},
    {"pair_behind_percent", network, each_node, "bandwidth behind its peers", "%", three_nodes, {10, 20, 50}, see_link},
    {"latency_us", network, each_node, "all-reduce latency with its nearest partner", "us", two_nodes},
    {"latency_behind_percent", network, each_node, "latency behind its peers", "%", three_nodes, {40, 70, never}, see_link},
    {"slowest_rail_gb_per_s", network, each_node, "slowest rail", "GB/s", "RDMA ports, or network.rails"},
    {"alltoall_gb_per_s", network, each_node, "all-to-all bus bandwidth", "GB/s", "two GPUs or two nodes"},
    {"rail_imbalance_percent", network, each_node, "imbalance of its rails under all-to-all", "%", "two RDMA ports that carry the all-to-all", {20, 50, never}, "Check NCCL_IB_HCA, and which NIC is nearest to each GPU."},
    {"nvlink_errors_per_minute", network, each_node, "NVLink errors under load", "a minute", "NVLinks", {10, 1000, never}, "Run the check nvlink, and reseat the GPU or its baseboard."},
    {"port_errors_per_minute", network, each_node, "port errors under load", "a minute", "RDMA ports", {1, 60, never}, see_link},
    {"allreduce_gb_per_s", network, as_one, "all-reduce bus bandwidth", "GB/s", two_nodes},
    {"allreduce_latency_us", network, as_one, "all-reduce latency", "us", two_nodes},
    {"latency_spread_percent", network, as_one, "spread of the pairs' latency", "%", three_nodes, {60, 80, never}, see_fabric},
    {"same_switch_latency_us", network, as_one, "latency under one switch", "us", switches},
    {"cross_switch_latency_us", network, as_one, "latency between switches", "us", switches},
    {"competing_slowdown_percent", network, as_one, "slowdown under competing traffic", "%", four_nodes, {15, 40, never}, see_fabric},
    {"routing_spread_percent", network, as_one, "spread of bandwidth over random pairs", "%", four_nodes, {15, 40, never}, see_fabric},
    {"static_routing_spread_percent", network, as_one, "the spread with adaptive routing off", "%", routing},
    {"adaptive_routing_spread_percent", network, as_one, "the spread with adaptive routing on", "%", routing},
    {"adaptive_routing_gain_percent", network, as_one, "bandwidth gained by adaptive routing", "%", routing},
    {"combined_allreduce_gb_per_s", network, as_one, "all-reduce bus bandwidth under the combined load", "GB/s", "two GPUs or two nodes under the combined load"},

    {"node_write_gb_per_s", storage, each_node, "writing", "GB/s", a_checkpoint},
    {"node_read_gb_per_s", storage, each_node, "reading", "GB/s", a_checkpoint},
    {"write_behind_percent", storage, each_node, "writing behind its peers", "%", three_nodes, {35, 60, 80}, see_client},
    {"read_behind_percent", storage, each_node, "reading behind its peers", "%", three_nodes, {35, 60, never}, see_client},
    {"create_p50_ms", storage, each_node, "create, median", "ms", a_checkpoint},
    {"create_p95_ms", storage, each_node, "create, 95th percentile", "ms", a_checkpoint},
    {"create_p99_ms", storage, each_node, "create, 99th percentile", "ms", a_checkpoint, {100, 1000, never}, see_servers},
    {"stat_p50_ms", storage, each_node, "stat, median", "ms", a_checkpoint},
    {"stat_p95_ms", storage, each_node, "stat, 95th percentile", "ms", a_checkpoint},
    {"stat_p99_ms", storage, each_node, "stat, 99th percentile", "ms", a_checkpoint, {100, 1000, never}, see_servers},
    {"rename_p50_ms", storage, each_node, "rename, median", "ms", a_checkpoint},
    {"rename_p95_ms", storage, each_node, "rename, 95th percentile", "ms", a_checkpoint},
    {"rename_p99_ms", storage, each_node, "rename, 99th percentile", "ms", a_checkpoint, {100, 1000, never}, see_servers},
    {"remove_p50_ms", storage, each_node, "remove, median", "ms", a_checkpoint},
    {"remove_p95_ms", storage, each_node, "remove, 95th percentile", "ms", a_checkpoint},
    {"remove_p99_ms", storage, each_node, "remove, 99th percentile", "ms", a_checkpoint, {100, 1000, never}, see_servers},
    {"combined_write_gb_per_s", storage, each_node, "writing under the combined load", "GB/s", combined},
    {"checkpoint_gb_per_s", storage, as_one, "checkpoint from all nodes", "GB/s", a_checkpoint},
    {"checkpoint_read_gb_per_s", storage, as_one, "reading it back", "GB/s", a_checkpoint},
    {"checkpoint_variation_percent", storage, as_one, "variation between checkpoints", "%", "two checkpoints", {35, 60, never}, see_servers},
    {"scaling_percent", storage, as_one, "scaling, of N times one node", "%", two_nodes},
    {"scaling_loss_percent", storage, as_one, "all nodes behind fewer nodes", "%", two_nodes, {30, 60, never}, see_servers},
});
// clang-format on

// Maps the default tolerance to the site's, and keeps 0 and 100 where they are.
void stretch(GradeLimits& limits, double usual_percent, double site_percent) {
  const double power = std::log(1 - std::clamp(site_percent, 1.0, 99.0) / 100) / std::log(1 - usual_percent / 100);
  for (double& limit : limits) limit = std::round(1000 * (1 - std::pow(1 - limit / 100, power))) / 10;
}

}  // namespace

std::vector<Metric> metrics_for(DeviceKind kind, const Thresholds& thresholds) {
  const Thresholds usual;
  const double device_percent =
      kind == DeviceKind::cpu ? thresholds.cpu_tolerance_percent : thresholds.gpu_tolerance_percent;
  std::vector<Metric> metrics(metric_table.begin(), metric_table.end());
  for (Metric& metric : metrics) {
    if (metric.unit != "%") continue;
    if (metric.dimension == compute) stretch(metric.limits, usual.gpu_tolerance_percent, device_percent);
    if (metric.dimension == network) {
      stretch(metric.limits, usual.network_tolerance_percent, thresholds.network_tolerance_percent);
    }
  }
  return metrics;
}

Grade grade_of(const Metric& metric, double value) {
  Grade grade = Grade::a;
  constexpr std::array beyond{Grade::b, Grade::c, Grade::f};
  for (std::size_t step = 0; step < beyond.size(); ++step) {
    const double limit = metric.limits.at(step);
    if (metric.less_is_worse ? value < limit : value > limit) grade = beyond.at(step);
  }
  return grade;
}

}  // namespace sanity::certify
