// The dashboard's charts.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "tools/monitor/query/queries.hpp"

namespace sanity::monitor {

enum class ChartOf : std::uint8_t { gpus, nodes, watched_job };

struct Chart {
  std::string_view name;
  std::string_view title;
  std::string_view unit;
  double scale;
  ChartOf of;
  std::string_view query;  // for a watched job, only the metric's name
  std::string_view note;
  std::string_view tallied_by;  // for many GPUs, they are counted by this label

  bool by_gpu() const { return of == ChartOf::gpus; }
};

constexpr auto charts = std::to_array<Chart>({
    {"step", "Step time", "s", 1, ChartOf::watched_job, "sanity_job_step_seconds", ""},
    {"waiting", "Waiting share", "%", 100, ChartOf::watched_job, "sanity_job_waiting_ratio",
     "Of a step, in NCCL's kernels"},
    {"operations", "NCCL operations", "", 1, ChartOf::watched_job, "sanity_job_operations_per_second",
     "A second, of the mean rank"},
    {"utilisation", "GPU utilisation", "%", 100, ChartOf::gpus, queries::utilisation, "Time in which any kernel ran"},
    {"sm", "SM activity", "%", 100, ChartOf::gpus, queries::sm_activity, "The share of SMs at work"},
    {"tensor", "Tensor activity", "%", 100, ChartOf::gpus, queries::tensor_activity, ""},
    {"temperature", "Temperature", "C", 1, ChartOf::gpus, queries::celsius, ""},
    {"clock", "SM clock", "MHz", 1e-6, ChartOf::gpus, "<sanity_gpu_sm_clock_hertz>",
     "The power cap lowers it, which is normal"},
    {"power", "Power", "W", 1, ChartOf::gpus, "<sanity_gpu_power_watts>", ""},
    {"memory", "GPU memory", "%", 100, ChartOf::gpus, queries::memory, ""},
    {"slowdown", "Slowed by heat or the power brake", "%", 100, ChartOf::gpus,
     R"(<sanity_gpu_clock_event reason=~"sw_thermal|hw_thermal|hw_slowdown|power_brake">)", "", "reason"},
    {"nvlink", "NVLink", "GB/s", 1e-9, ChartOf::gpus,
     R"($rate(sanity_gpu_nvlink_bytes_total{$scope,direction="transmit"}[$window]))", "Sent"},
    {"pcie", "PCIe", "GB/s", 1e-9, ChartOf::gpus, R"(<sanity_gpu_pcie_bytes_per_second direction="receive">)",
     "To the GPU"},
    {"cpu", "CPU", "%", 100, ChartOf::nodes, queries::cpu, "Busy, or waiting for I/O"},
    {"network", "Network", "GB/s", 1e-9, ChartOf::nodes,
     R"(sum by (node) ($rate(sanity_port_bytes_total{$scope,direction="transmit"}[$window])))", "Sent on all ports"},
});

}  // namespace sanity::monitor
