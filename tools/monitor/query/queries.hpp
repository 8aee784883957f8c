// Patterns for fill_in that both the charts and the diagnosis use.
#pragma once

#include <string_view>

namespace sanity::monitor::queries {

constexpr std::string_view utilisation = "<sanity_gpu_utilization_ratio>";
constexpr std::string_view sm_activity = "<sanity_gpu_sm_activity_ratio>";
constexpr std::string_view tensor_activity = "<sanity_gpu_tensor_activity_ratio>";
constexpr std::string_view celsius = "<sanity_gpu_temperature_celsius>";
constexpr std::string_view memory = "<sanity_gpu_memory_used_bytes> / <sanity_gpu_memory_usable_bytes>";
constexpr std::string_view cpu =
    R"(1 - sum by (node) ($rate(sanity_node_cpu_seconds_total{$scope,mode="idle"}[$window]))
         / sum by (node) ($rate(sanity_node_cpu_seconds_total{$scope}[$window])))";

}  // namespace sanity::monitor::queries
