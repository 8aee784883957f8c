#pragma once

#include <array>
#include <string_view>

#include "monitor/query/queries.hpp"

namespace sanity::monitor {

struct Chart {
  std::string_view name;
  std::string_view title;
  std::string_view unit;
  double scale;
  bool by_gpu;  // otherwise by node
  std::string_view query;
  std::string_view note;
};

constexpr auto charts = std::to_array<Chart>({
    {"utilisation", "GPU utilisation", "%", 100, true, queries::utilisation, "Only says that some kernel was running"},
    {"sm", "SM activity", "%", 100, true, queries::sm_activity, "The share of SMs at work; from Hopper on"},
    {"tensor", "Tensor activity", "%", 100, true, queries::tensor_activity, "From Hopper on"},
    {"temperature", "Temperature", "C", 1, true, queries::celsius, ""},
    {"clock", "SM clock", "MHz", 1, true, queries::mhz, "The power cap lowers it under load, which is normal"},
    {"power", "Power", "W", 1, true, "<sanity_gpu_power_watts>", ""},
    {"memory", "GPU memory", "%", 100, true, queries::memory, ""},
    {"slowdown", "Slowed by heat or the power brake", "%", 100, true,
     R"(<sanity_gpu_clock_event reason=~"sw_thermal|hw_thermal|hw_slowdown|power_brake">)", "Of the time"},
    {"nvlink", "NVLink", "GB/s", 1e-9, true,
     R"($rate(sanity_gpu_nvlink_bytes_total{$scope,direction="transmit"}[$window]))", "Sent"},
    {"pcie", "PCIe", "GB/s", 1e-9, true, R"(<sanity_gpu_pcie_bytes_per_second direction="receive">)", "To the GPU"},
    {"cpu", "CPU", "%", 100, false, queries::cpu, "The whole node: busy, or waiting for I/O"},
    {"network", "Network", "GB/s", 1e-9, false,
     R"(sum by (node) ($rate(sanity_port_bytes_total{$scope,direction="transmit"}[$window])))", "Sent on all ports"},
});

}  // namespace sanity::monitor
