#include "probes/checks/endurance/sensors.hpp"

namespace sanity::probes {
namespace {

nvmlDevice_t sensor_handle(const std::string& bus_id) {
  nvmlDevice_t handle = nullptr;
  return SANITY_NVML(nvmlDeviceGetHandleByPciBusId_v2, bus_id.c_str(), &handle) == NVML_SUCCESS ? handle : nullptr;
}

// For a function whose last argument receives one number. Symbols are named as text, since nvml.h deprecates some.
template <typename Number = unsigned, typename... Arguments>
double sense(nvmlDevice_t handle, const char* symbol, Arguments... arguments) {
  Number value{};
  const auto status =
      nvml::call<nvmlReturn_t(nvmlDevice_t, Arguments..., Number*)>(symbol, handle, arguments..., &value);
  return status == NVML_SUCCESS ? static_cast<double>(value) : NAN;
}

}  // namespace

GpuSensors::GpuSensors(const std::string& bus_id) : handle_(sensor_handle(bus_id)), activity_(handle_) {}

void GpuSensors::read_heat(CurvePoint& point) const {
  const double celsius = sense(handle_, "nvmlDeviceGetTemperature", NVML_TEMPERATURE_GPU);
  point.set(Channel::celsius, celsius);

  // From Hopper on, the driver has a margin in the place of a limit. Its structure is newer than CUDA 12.0's nvml.h.
  std::array<int, 2> margin{2 * sizeof(int) | 1U << 24U, 0};
  if (nvml::call<nvmlReturn_t(nvmlDevice_t, int*)>("nvmlDeviceGetMarginTemperature", handle_, margin.data()) ==
      NVML_SUCCESS) {
    point.set(Channel::headroom_celsius, margin[1]);
  } else if (const double limit =
                 sense<int>(handle_, "nvmlDeviceGetTemperatureThreshold", NVML_TEMPERATURE_THRESHOLD_SLOWDOWN);
             limit > 50) {
    point.set(Channel::headroom_celsius, limit - celsius);
  }

  nvmlFieldValue_t memory{.fieldId = NVML_FI_DEV_MEMORY_TEMP};
  if (SANITY_NVML(nvmlDeviceGetFieldValues, handle_, 1, &memory) == NVML_SUCCESS && memory.nvmlReturn == NVML_SUCCESS &&
      memory.value.uiVal > 0) {
    point.set(Channel::memory_celsius, memory.value.uiVal);
  }
}

void GpuSensors::read_reasons(CurvePoint& point) const {
  constexpr unsigned long long heat = 0x20 | 0x40;
  constexpr unsigned long long hardware = 0x8 | 0x40 | 0x80;
  for (const char* symbol : {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}) {
    unsigned long long reasons = 0;
    if (nvml::call<nvmlReturn_t(nvmlDevice_t, unsigned long long*)>(symbol, handle_, &reasons) != NVML_SUCCESS)
      continue;
    point.set(Channel::throttled_percent, (reasons & heat) != 0 ? 100 : 0);
    point.set(Channel::slowdown_percent, (reasons & hardware) != 0 ? 100 : 0);
    return;
  }
}

void GpuSensors::read_ecc(CurvePoint& point, Channel channel, nvmlMemoryErrorType_t type) {
  const double count = sense<unsigned long long>(handle_, "nvmlDeviceGetTotalEccErrors", type, NVML_VOLATILE_ECC);
  if (!std::isnan(count)) point.set(channel, count - first_counts_.emplace(channel, count).first->second);
}

CurvePoint GpuSensors::read() {
  CurvePoint point;
  if (handle_ == nullptr) return point;
  read_heat(point);
  read_reasons(point);
  point.set(Channel::watts, sense(handle_, "nvmlDeviceGetPowerUsage") / 1000);
  point.set(Channel::limit_watts, sense(handle_, "nvmlDeviceGetEnforcedPowerLimit") / 1000);
  point.set(Channel::sm_mhz, sense(handle_, "nvmlDeviceGetClockInfo", NVML_CLOCK_SM));
  if (nvmlUtilization_t busy{}; SANITY_NVML(nvmlDeviceGetUtilizationRates, handle_, &busy) == NVML_SUCCESS) {
    point.set(Channel::kernel_running_percent, busy.gpu);
  }
  if (const auto activity = activity_.read()) {
    point.set(Channel::sm_active_percent, activity->sm_percent);
    point.set(Channel::tensor_active_percent, activity->tensor_percent.value_or(NAN));
  }
  read_ecc(point, Channel::ecc_corrected, NVML_MEMORY_ERROR_TYPE_CORRECTED);
  read_ecc(point, Channel::ecc_uncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  return point;
}

}  // namespace sanity::probes
