#include <unistd.h>

#include <array>
#include <csignal>

#include "base/process.hpp"
#include "core/protocol/work.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {
namespace {

struct GpuNumber {
  const char* key;  // in a Reading
  Metric metric;
  double scale = 1;
  const char* label = "";
  const char* value = "";
};

constexpr Metric gpu_ecc{"sanity_gpu_ecc_errors_total", "Memory errors since the driver was loaded."};
constexpr Metric gpu_pcie{"sanity_gpu_pcie_bytes_per_second", "PCIe traffic, over 20 ms."};
constexpr Metric gpu_nvlink{"sanity_gpu_nvlink_bytes_total", "Payload on all NVLinks.", true};

constexpr auto gpu_numbers = std::to_array<GpuNumber>({
    {"utilisation",
     {"sanity_gpu_utilization_ratio", "Share of the time in which any kernel ran, however small."},
     0.01},
    {"sm_ppm", {"sanity_gpu_sm_activity_ratio", "Share of the SMs that were busy, over the interval."}, 1e-6},
    {"tensor_ppm", {"sanity_gpu_tensor_activity_ratio", "Activity of the tensor cores, over the interval."}, 1e-6},
    {"dram_ppm",
     {"sanity_gpu_memory_activity_ratio", "Share of the memory's bandwidth in use, over the interval."},
     1e-6},
    {"celsius", {"sanity_gpu_temperature_celsius", "Temperature of the GPU."}},
    {"memory_celsius", {"sanity_gpu_memory_temperature_celsius", "Temperature of the GPU's memory."}},
    {"sm_mhz", {"sanity_gpu_sm_clock_hertz", "Clock of the SMs."}, 1e6},
    {"memory_mhz", {"sanity_gpu_memory_clock_hertz", "Clock of the memory."}, 1e6},
    {"power_mw", {"sanity_gpu_power_watts", "Power drawn."}, 1e-3},
    {"power_limit_mw", {"sanity_gpu_power_limit_watts", "The power limit in force."}, 1e-3},
    {"memory_used", {"sanity_gpu_memory_used_bytes", "Memory that processes have allocated."}},
    {"memory_usable", {"sanity_gpu_memory_usable_bytes", "All memory but the driver's own."}},
    {"ecc_corrected", gpu_ecc, 1, "kind", "corrected"},
    {"ecc_uncorrected", gpu_ecc, 1, "kind", "uncorrected"},
    {"remapped_rows", {"sanity_gpu_remapped_rows", "Rows of memory that spare ones have replaced."}},
    {"remap_pending", {"sanity_gpu_remap_pending", "1 if a row will be replaced at the next reset."}},
    {"remap_failed", {"sanity_gpu_remap_failed", "1 if a row could not be replaced."}},
    {"retired_pages", {"sanity_gpu_retired_pages", "Pages of memory that are no longer used, before Ampere."}},
    {"recovery_action", {"sanity_gpu_recovery_action", "What the driver asks for, by NVML's number; 0 is nothing."}},
    {"pcie_tx_kib", gpu_pcie, 1024, "direction", "transmit"},
    {"pcie_rx_kib", gpu_pcie, 1024, "direction", "receive"},
    {"pcie_width", {"sanity_gpu_pcie_lanes", "Width of the PCIe link."}},
    {"pcie_replays", {"sanity_gpu_pcie_replays_total", "PCIe packets that were sent again."}},
    {"nvlinks", {"sanity_gpu_nvlinks", "NVLinks that are active."}},
    {"nvlink_tx_kib", gpu_nvlink, 1024, "direction", "transmit"},
    {"nvlink_rx_kib", gpu_nvlink, 1024, "direction", "receive"},
    {"nvlink_errors", {"sanity_gpu_nvlink_errors_total", "CRC errors and replays on all NVLinks."}},
    {"nvlink_recoveries", {"sanity_gpu_nvlink_recoveries_total", "Times that an NVLink was retrained."}},
});

constexpr auto clock_reasons = std::to_array<std::pair<std::int64_t, const char*>>({{0x1, "idle"},
                                                                                    {0x2, "clock_setting"},
                                                                                    {0x4, "power_cap"},
                                                                                    {0x8, "hw_slowdown"},
                                                                                    {0x20, "sw_thermal"},
                                                                                    {0x40, "hw_thermal"},
                                                                                    {0x80, "power_brake"}});

void add_gpu(Metrics& metrics, Reading gpu) {
  const std::string index = gpu.subject.substr(3);
  const bool up = !gpu.numbers.contains("status");
  metrics.add({"sanity_gpu_up", "1 if the GPU answers the driver."}, up, {{"gpu", index}});
  Labels identity = {{"gpu", index}};
  for (const char* fact : {"uuid", "model", "bus_id", "serial", "driver"}) identity.push_back({fact, gpu.facts[fact]});
  metrics.add({"sanity_gpu_info", "Which GPU this is."}, 1, identity);
  if (!up) return;

  for (const GpuNumber& number : gpu_numbers) {
    if (!gpu.numbers.contains(number.key)) continue;
    metrics.add(number.metric, static_cast<double>(gpu.numbers[number.key]) * number.scale,
                {{"gpu", index}, {number.label, number.value}});
  }
  if (!gpu.numbers.contains("clock_reasons")) return;
  for (const auto& [bit, reason] : clock_reasons) {
    metrics.add({"sanity_gpu_clock_event", "1 while this holds the clock down. The power cap is normal under load."},
                (gpu.numbers["clock_reasons"] & bit) != 0, {{"gpu", index}, {"reason", reason}});
  }
}

// The program monitor-nvml, which answers each line with a Measurement.
class GpuReader {
 public:
  GpuReader(Pipe requests, Pipe events)
      : process_({{own_program("monitor-nvml")},
                  inherit({"LD_LIBRARY_PATH"}),
                  {{STDIN_FILENO, requests.read_end.get()}, {worker_event_fd, events.write_end.get()}}}),
        requests_(std::move(requests.write_end)),
        events_(std::move(events.read_end)) {}

  // One that is stuck in the driver outlives SIGKILL, and no other is started beside it.
  bool has_ended() { return process_.wait_for(leaving_ ? 1000ms : 0ms).has_value(); }

  Measurement look(std::chrono::seconds patience) {
    if (!failure_.empty()) throw std::runtime_error(failure_);
    write_all(requests_.get(), "\n");
    std::string phase = "its start";
    while (!events_.ended() && await_input({events_.fd()}, patience)) {
      for (const std::string& line : events_.take()) {
        const WorkerEvent event = decode_worker_event(line);
        if (const auto* progress = std::get_if<Progress>(&event)) phase = progress->phase;
        if (const auto* result = std::get_if<Measurement>(&event)) {
          leaving_ = result->outcome != Outcome::verified || result->figures.contains("last");
          return *result;
        }
      }
    }
    failure_ = (events_.ended() ? "monitor-nvml ended in " : "the driver hangs in ") + phase;
    process_.signal(SIGKILL);
    throw std::runtime_error(failure_);
  }

 private:
  Process process_;
  Descriptor requests_;
  LineReader events_;
  std::string failure_;
  bool leaving_ = false;
};

}  // namespace

Source gpu_source(const ExporterContext& context) {
  return [&context, reader = std::shared_ptr<GpuReader>()](Metrics& metrics) mutable {
    if (!reader && probes::all_devices(context.config.sysroot).kind != DeviceKind::cuda) return;
    if (!reader || reader->has_ended()) reader = std::make_shared<GpuReader>(Pipe(), Pipe());
    const Measurement result = reader->look(context.config.limits.passive_hang_timeout);
    if (result.outcome != Outcome::verified) throw std::runtime_error(result.detail);
    for (const Reading& gpu : result.readings) add_gpu(metrics, gpu);
  };
}

}  // namespace sanity::monitor
