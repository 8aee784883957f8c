// The dashboard's charts.
#pragma once

#include <array>
#include <string_view>

#include "tools/monitor/query/queries.hpp"

namespace sanity::monitor {

struct Chart {
  std::string_view name;
  std::string_view title;
  std::string_view unit;
  double scale;
  bool by_gpu;  // otherwise by node
  std::string_view query;
  std::string_view note;
  std::string_view tallied_by;  // for many GPUs, they are counted by this label
};

constexpr auto charts = std::to_array<Chart>({
    {"utilisation", "GPU utilisation", "%", 100, true, queries::utilisation, "Time in which any kernel ran"},
    {"sm", "SM activity", "%", 100, true, queries::sm_activity, "The share of SMs at work"},
    {"tensor", "Tensor activity", "%", 100, true, queries::tensor_activity, ""},
    {"temperature", "Temperature", "C", 1, true, queries::celsius, ""},
    {"clock", "SM clock", "MHz", 1e-6, true, "<sanity_gpu_sm_clock_hertz>", "The power cap lowers it, which is normal"},
    {"power", "Power", "W", 1, true, "<sanity_gpu_power_watts>", ""},
    {"memory", "GPU memory", "%", 100, true, queries::memory, ""},
    {"slowdown", "Slowed by heat or the power brake", "%", 100, true,
     R"(<sanity_gpu_clock_event reason=~"sw_thermal|hw_thermal|hw_slowdown|power_brake">)", "", "reason"},
    {"nvlink", "NVLink", "GB/s", 1e-9, true,
     R"($rate(sanity_gpu_nvlink_bytes_total{$scope,direction="transmit"}[$window]))", "Sent"},
    {"pcie", "PCIe", "GB/s", 1e-9, true, R"(<sanity_gpu_pcie_bytes_per_second direction="receive">)", "To the GPU"},
    {"cpu", "CPU", "%", 100, false, queries::cpu, "Busy, or waiting for I/O"},
    {"network", "Network", "GB/s", 1e-9, false,
     R"(sum by (node) ($rate(sanity_port_bytes_total{$scope,direction="transmit"}[$window])))", "Sent on all ports"},
});

}  // namespace sanity::monitor
