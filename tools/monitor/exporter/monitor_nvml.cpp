// Reads every GPU once for each line on its input. It is a program of its own since NVML can hang, and it creates no
// CUDA context.
#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <iostream>
#include <list>

#include "probes/devices/nvml/activity.hpp"
#include "probes/devices/nvml/health.hpp"
#include "probes/devices/nvml/inventory.hpp"

namespace sanity::monitor {
namespace {

using namespace probes::nvml;

// Error counters and links take most of the calls, and change seldom.
constexpr int looks_per_health = 6;

struct WatchedGpu {
  WatchedGpu(nvmlDevice_t device, Reading identity) : handle(device), health(std::move(identity)), meter(device) {}

  nvmlDevice_t handle;
  Reading health;
  ActivityMeter meter;
};

void find_gpus(const probes::Probe& probe, std::list<WatchedGpu>& gpus) {
  probe.on_device("the start of NVML");
  const std::vector<Card> cards = list_cards();
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> driver{};
  SANITY_NVML(nvmlSystemGetDriverVersion, driver.data(), static_cast<unsigned>(driver.size()));
  for (const Card& card : cards) {
    Reading identity{"gpu" + std::to_string(gpus.size()),
                     {},
                     {{"uuid", card.uuid}, {"bus_id", card.bus_id}, {"driver", driver.data()}}};
    nvmlDevice_t handle = nullptr;
    const nvmlReturn_t status = card.error.empty()
                                    ? SANITY_NVML(nvmlDeviceGetHandleByPciBusId_v2, card.bus_id.c_str(), &handle)
                                    : NVML_ERROR_UNKNOWN;
    if (status != NVML_SUCCESS) note_status(identity, status);
    gpus.emplace_back(status == NVML_SUCCESS ? handle : nullptr, std::move(identity));
  }
}

void read_load(GpuQueries& gpu) {
  using Count = unsigned long long;
  auto& numbers = gpu.reading.numbers;
  // The health queries read these too, and their older values must not stand in for a query that fails now.
  for (const char* key : {"sm_mhz", "clock_reasons", "celsius", "memory_celsius"}) numbers.erase(key);
  if (nvmlUtilization_t busy{}; gpu.ask("nvmlDeviceGetUtilizationRates", &busy)) numbers["utilisation"] = busy.gpu;
  if (nvmlMemory_v2_t memory{.version = nvmlMemory_v2}; gpu.ask("nvmlDeviceGetMemoryInfo_v2", &memory)) {
    numbers["memory_used"] = static_cast<std::int64_t>(memory.used);
    numbers["memory_usable"] = static_cast<std::int64_t>(memory.total - memory.reserved);
  }
  gpu.number("sm_mhz", "nvmlDeviceGetClockInfo", NVML_CLOCK_SM);
  gpu.number("memory_mhz", "nvmlDeviceGetClockInfo", NVML_CLOCK_MEM);
  gpu.number("power_mw", "nvmlDeviceGetPowerUsage");
  if (!gpu.number<Count>("clock_reasons", "nvmlDeviceGetCurrentClocksEventReasons")) {
    gpu.number<Count>("clock_reasons", "nvmlDeviceGetCurrentClocksThrottleReasons");
  }
  gpu.number("celsius", "nvmlDeviceGetTemperature", NVML_TEMPERATURE_GPU);
  gpu.fields({{"memory_celsius", NVML_FI_DEV_MEMORY_TEMP}});
  if (numbers.contains("nvlinks") && numbers["nvlinks"] > 0) {
    gpu.fields({{"nvlink_tx_kib", NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, UINT_MAX},
                {"nvlink_rx_kib", NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, UINT_MAX}});
  }
  gpu.number("pcie_tx_kib", "nvmlDeviceGetPcieThroughput", NVML_PCIE_UTIL_TX_BYTES);
  gpu.number("pcie_rx_kib", "nvmlDeviceGetPcieThroughput", NVML_PCIE_UTIL_RX_BYTES);
}

void read_activity(const probes::Probe& probe, ActivityMeter& meter, Reading& reading) {
  probe.on_device("nvmlGpmSampleGet on " + reading.subject);
  const auto activity = meter.read();
  if (!activity) return;
  for (const auto& [key, percent] : {std::pair("sm_ppm", std::optional(activity->sm_percent)),
                                     {"tensor_ppm", activity->tensor_percent},
                                     {"dram_ppm", activity->dram_percent}}) {
    if (percent) reading.numbers[key] = std::llround(*percent * 1e4);
  }
}

Reading look_at(const probes::Probe& probe, WatchedGpu& gpu, bool with_health) {
  PendingQueries pending(probe);
  if (with_health && gpu.handle != nullptr) {
    gpu.health.numbers.clear();
    GpuQueries queries(pending, gpu.handle, gpu.health);
    if (!gpu.health.facts.contains("model")) read_presence(queries);
    read_health(queries);
  }
  Reading reading = gpu.health;
  GpuQueries queries(pending, gpu.handle, reading);
  read_load(queries);
  if (!reading.numbers.contains("status")) read_activity(probe, gpu.meter, reading);
  return reading;
}

bool needs_reset(const Reading& gpu) {
  return gpu.numbers.contains("status") ||
         (gpu.numbers.contains("recovery_action") && gpu.numbers.at("recovery_action") != 0);
}

}  // namespace
}  // namespace sanity::monitor

int main() {
  using namespace sanity;
  using namespace sanity::monitor;
  const WorkOrder order;
  std::list<WatchedGpu> gpus;
  std::string request;
  for (int look = 0; std::getline(std::cin, request); ++look) {
    bool last = true;
    probes::measure(order, "gpu", {}, [&](probes::Probe& probe) {
      if (look == 0) find_gpus(probe, gpus);
      for (auto& gpu : gpus) probe.result.readings.push_back(look_at(probe, gpu, look % looks_per_health == 0));
      // The driver refuses to reset a GPU that a process holds open, and only a new process sees it come back.
      last = std::ranges::any_of(probe.result.readings, needs_reset);
      if (last) probe.result.figures["last"] = 1;
      probe.verified();
    });
    if (last) break;
  }
}
