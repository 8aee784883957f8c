#include "probes/devices/nvml/conditions.hpp"

#include <fmt/format.h>

#include "core/model/clock_setting.hpp"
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

ClockSetting read_clock_setting(nvmlDevice_t handle, nvmlClockType_t type) {
  const auto mhz_from = [&](const char* symbol) {
    unsigned mhz = 0;
    return call<GetClock>(symbol, handle, type, &mhz) == NVML_SUCCESS ? mhz : 0;
  };
  return {mhz_from("nvmlDeviceGetApplicationsClock"), mhz_from("nvmlDeviceGetDefaultApplicationsClock"),
          mhz_from("nvmlDeviceGetMaxClockInfo")};
}

// Nothing, unless the SM clock seems locked.
std::optional<Reading> read_lock(nvmlDevice_t handle, const ClockSetting& sm) {
  unsigned long long bits = 0;
  unsigned mhz = 0;
  if (call<GetReasons>("nvmlDeviceGetCurrentClocksEventReasons", handle, &bits) != NVML_SUCCESS) {
    call<GetReasons>("nvmlDeviceGetCurrentClocksThrottleReasons", handle, &bits);
  }
  SANITY_NVML(nvmlDeviceGetClockInfo, handle, NVML_CLOCK_SM, &mhz);
  const auto reasons = static_cast<std::int64_t>(bits);
  if (sm.is_limit() || !sm.shows_lock(reasons, mhz)) return std::nullopt;
  return Reading{"clock", {{"clock_reasons", reasons}, {"held_sm_mhz", mhz}, {"max_sm_mhz", sm.max_mhz}}};
}

// A clock that is set to its maximum, or locked there, holds nothing back.
void add_clocks(nvmlDevice_t handle, std::vector<std::string>& limits) {
  const ClockSetting sm = read_clock_setting(handle, NVML_CLOCK_SM);
  const ClockSetting memory = read_clock_setting(handle, NVML_CLOCK_MEM);
  if (sm.is_limit()) limits.push_back(fmt::format("SM clock set to {} MHz", sm.set_mhz));
  if (memory.is_limit()) limits.push_back(fmt::format("memory clock set to {} MHz", memory.set_mhz));
  if (const auto lock = read_lock(handle, sm)) {
    limits.push_back(fmt::format("SM clock held at {} MHz", lock->numbers.at("held_sm_mhz")));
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

std::optional<Reading> read_clock_lock(const std::string& bus_id) {
  nvmlDevice_t handle = find_handle(bus_id);
  return handle == nullptr ? std::nullopt : read_lock(handle, read_clock_setting(handle, NVML_CLOCK_SM));
}

}  // namespace sanity::probes::nvml
