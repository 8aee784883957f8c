#include "probes/devices/nvml/conditions.hpp"

#include <fmt/core.h>

#include "probes/devices/nvml/library.hpp"

namespace sanity::probes::nvml {
namespace {

// nvml.h deprecates these calls, but they are how Slurm's --gpu-freq shows, and all that older drivers have.
using GetClock = nvmlReturn_t(nvmlDevice_t, nvmlClockType_t, unsigned*);
using GetReasons = nvmlReturn_t(nvmlDevice_t, unsigned long long*);

nvmlDevice_t find_handle(const std::string& bus_id) {
  nvmlDevice_t handle = nullptr;
  return SANITY_NVML(nvmlDeviceGetHandleByPciBusId_v2, bus_id.c_str(), &handle) == NVML_SUCCESS ? handle : nullptr;
}

void add_power_cap(nvmlDevice_t handle, std::vector<std::string>& limits) {
  unsigned enforced_mw = 0;
  unsigned default_mw = 0;
  if (SANITY_NVML(nvmlDeviceGetEnforcedPowerLimit, handle, &enforced_mw) == NVML_SUCCESS &&
      SANITY_NVML(nvmlDeviceGetPowerManagementDefaultLimit, handle, &default_mw) == NVML_SUCCESS &&
      enforced_mw != default_mw) {
    limits.push_back(fmt::format("power cap {} W of {} W", enforced_mw / 1000, default_mw / 1000));
  }
}

void add_clocks(nvmlDevice_t handle, std::vector<std::string>& limits) {
  const std::size_t before = limits.size();
  for (const auto& [type, name] : {std::pair(NVML_CLOCK_SM, "SM"), std::pair(NVML_CLOCK_MEM, "memory")}) {
    unsigned set_mhz = 0;
    unsigned default_mhz = 0;
    if (call<GetClock>("nvmlDeviceGetApplicationsClock", handle, type, &set_mhz) == NVML_SUCCESS &&
        call<GetClock>("nvmlDeviceGetDefaultApplicationsClock", handle, type, &default_mhz) == NVML_SUCCESS &&
        set_mhz != default_mhz) {
      limits.push_back(fmt::format("{} clock set to {} MHz", name, set_mhz));
    }
  }
  if (limits.size() > before) return;

  // Locked clocks cannot be read back; they show only as the reason why the clock is where it is.
  constexpr unsigned long long clock_setting = 0x2;
  unsigned long long reasons = 0;
  unsigned mhz = 0;
  if (call<GetReasons>("nvmlDeviceGetCurrentClocksEventReasons", handle, &reasons) != NVML_SUCCESS) {
    call<GetReasons>("nvmlDeviceGetCurrentClocksThrottleReasons", handle, &reasons);
  }
  if ((reasons & clock_setting) != 0) {
    SANITY_NVML(nvmlDeviceGetClockInfo, handle, NVML_CLOCK_SM, &mhz);
    limits.push_back(fmt::format("SM clock held at {} MHz", mhz));
  }
}

}  // namespace

unsigned count_processes(const std::string& bus_id) {
  nvmlDevice_t handle = find_handle(bus_id);
  if (handle == nullptr) return 0;
  unsigned total = 0;
  for (const char* symbol : {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}) {
    // With no room for the list, the call says how much it needs.
    unsigned count = 0;
    const nvmlReturn_t status =
        call<decltype(nvmlDeviceGetComputeRunningProcesses_v3)>(symbol, handle, &count, nullptr);
    if (status == NVML_ERROR_INSUFFICIENT_SIZE) total += count;
  }
  return total;
}

std::vector<std::string> read_limits(const std::string& bus_id) {
  nvmlDevice_t handle = find_handle(bus_id);
  // A cap that cannot be seen must not make the GPU look slow.
  if (handle == nullptr) return {"limits unknown without NVML"};
  std::vector<std::string> limits;
  unsigned mig = 0;
  unsigned pending = 0;
  if (SANITY_NVML(nvmlDeviceGetMigMode, handle, &mig, &pending) == NVML_SUCCESS && mig == NVML_DEVICE_MIG_ENABLE) {
    limits.emplace_back("MIG instance");
  }
  add_power_cap(handle, limits);
  add_clocks(handle, limits);
  return limits;
}

}  // namespace sanity::probes::nvml
