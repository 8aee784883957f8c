#include "probes/devices/nvml/health.hpp"

#include <array>
#include <thread>

#include "core/model/clock_setting.hpp"

namespace sanity::probes::nvml {
namespace {

using Count = unsigned long long;

// Structures and field numbers that are newer than CUDA 12.0's nvml.h. NVML keeps both fixed.
template <typename Structure>
Structure versioned(unsigned version) {
  return {.version = static_cast<unsigned>(sizeof(Structure)) | version << 24U};
}

struct SramStatus {
  unsigned version;
  std::array<Count, 11> counts;
  unsigned threshold_exceeded;
};

struct Margin {
  unsigned version;
  int degrees;
};

struct Registration {
  std::array<unsigned char, 16> cluster;
  int status;
  unsigned clique;
  unsigned char state;
};

struct FabricInfo {
  unsigned version;
  Registration registration;
  unsigned health;
};

struct SummarisedFabricInfo {
  unsigned version;
  Registration registration;
  unsigned health;
  unsigned char summary;
};

constexpr unsigned recovery_action_field = 230;

// NVLink's error counters are totals up to Ampere, per link on Hopper, and different ones per link from Blackwell on.
const std::vector<Field> total_nvlink_fields = {
    {"nvlink_errors", 38}, {"nvlink_errors", 45}, {"nvlink_errors", 52}, {"nvlink_recoveries", 59}};
const std::vector<Field> hopper_nvlink_fields = {
    {"nvlink_errors", 161}, {"nvlink_recoveries", 162}, {"nvlink_errors", 163}};
const std::vector<Field> blackwell_nvlink_fields = {{"nvlink_errors", 208}, {"nvlink_recoveries", 215}};

void read_memory(GpuQueries& gpu) {
  auto& numbers = gpu.reading.numbers;
  unsigned current = 0;
  unsigned pending = 0;
  if (gpu.ask("nvmlDeviceGetEccMode", &current, &pending)) numbers["ecc_enabled"] = current;
  gpu.number<Count>("ecc_corrected", "nvmlDeviceGetTotalEccErrors", NVML_MEMORY_ERROR_TYPE_CORRECTED,
                    NVML_VOLATILE_ECC);
  gpu.number<Count>("ecc_uncorrected", "nvmlDeviceGetTotalEccErrors", NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
                    NVML_VOLATILE_ECC);
  if (auto sram = versioned<SramStatus>(1); gpu.ask("nvmlDeviceGetSramEccErrorStatus", &sram)) {
    numbers["sram_uncorrected"] = static_cast<std::int64_t>(sram.counts[3] + sram.counts[4]);  // parity, SEC-DED
    numbers["sram_threshold_exceeded"] = sram.threshold_exceeded;
  }

  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned failed = 0;
  if (gpu.ask("nvmlDeviceGetRemappedRows", &corrected, &uncorrected, &pending, &failed)) {
    numbers["remapped_rows"] = std::int64_t{corrected} + uncorrected;
    numbers["remap_pending"] = pending;
    numbers["remap_failed"] = failed;
  } else {
    gpu.fields({{"retired_pages", NVML_FI_DEV_RETIRED_SBE},
                {"retired_pages", NVML_FI_DEV_RETIRED_DBE},
                {"retirement_pending", NVML_FI_DEV_RETIRED_PENDING}});
  }
}

std::optional<Count> clock_reasons(GpuQueries& gpu) {
  Count reasons = 0;
  const bool answered = gpu.ask("nvmlDeviceGetCurrentClocksEventReasons", &reasons) ||
                        gpu.ask("nvmlDeviceGetCurrentClocksThrottleReasons", &reasons);
  return answered ? std::optional(reasons) : std::nullopt;
}

// A slowdown flickers on at a change of power state, so one that is seen is watched for a while.
void read_clocks(GpuQueries& gpu) {
  constexpr Count slowdowns = 0x8 | 0x20 | 0x40 | 0x80;
  const auto first = clock_reasons(gpu);
  if (!first) return;
  Count sustained = *first & slowdowns;
  for (int sample = 0; sample < 5 && sustained != 0; ++sample) {
    std::this_thread::sleep_for(100ms);
    sustained &= clock_reasons(gpu).value_or(0);
  }
  gpu.reading.numbers["clock_reasons"] = static_cast<std::int64_t>(*first);
  gpu.reading.numbers["sustained_reasons"] = static_cast<std::int64_t>(sustained);
}

void read_heat_and_power(GpuQueries& gpu) {
  gpu.number("celsius", "nvmlDeviceGetTemperature", NVML_TEMPERATURE_GPU);
  if (auto margin = versioned<Margin>(1); gpu.ask("nvmlDeviceGetMarginTemperature", &margin)) {
    gpu.reading.numbers["margin_celsius"] = margin.degrees;
  } else {
    gpu.number<int>("slowdown_celsius", "nvmlDeviceGetTemperatureThreshold", NVML_TEMPERATURE_THRESHOLD_SLOWDOWN);
  }
  gpu.number<int>("memory_limit_celsius", "nvmlDeviceGetTemperatureThreshold", NVML_TEMPERATURE_THRESHOLD_MEM_MAX);
  gpu.number("power_limit_mw", "nvmlDeviceGetEnforcedPowerLimit");
  gpu.number("default_power_limit_mw", "nvmlDeviceGetPowerManagementDefaultLimit");
}

// The generation is left to the check `pcie`, since an idle link drops to the first.
void read_pcie(GpuQueries& gpu) {
  gpu.number("pcie_width", "nvmlDeviceGetCurrPcieLinkWidth");
  gpu.number("max_pcie_width", "nvmlDeviceGetMaxPcieLinkWidth");
  gpu.number("pcie_replays", "nvmlDeviceGetPcieReplayCounter");
}

std::vector<unsigned> read_active_nvlinks(GpuQueries& gpu) {
  constexpr unsigned most_links = 36;
  std::vector<unsigned> active;
  for (unsigned link = 0; link < most_links; ++link) {
    unsigned state = 0;
    const nvmlReturn_t status = gpu.attempt("nvmlDeviceGetNvLinkState", link, &state);
    if (status == NVML_ERROR_INVALID_ARGUMENT) break;
    // A link that is down may be "not supported". After any other failure the count is unknown.
    if (status != NVML_SUCCESS && status != NVML_ERROR_NOT_SUPPORTED) return {};
    if (status == NVML_SUCCESS && state == NVML_FEATURE_ENABLED) active.push_back(link);
  }
  gpu.reading.numbers["nvlinks"] = std::ssize(active);
  if (unsigned far_end = 0;
      !active.empty() && gpu.attempt("nvmlDeviceGetNvLinkRemoteDeviceType", active.front(), &far_end) == NVML_SUCCESS) {
    gpu.reading.numbers["nvswitch"] = far_end == NVML_NVLINK_DEVICE_TYPE_SWITCH ? 1 : 0;
  }
  return active;
}

void read_nvlinks(GpuQueries& gpu) {
  const std::vector<unsigned> active = read_active_nvlinks(gpu);
  if (active.empty()) return;

  for (const auto* per_link : {&blackwell_nvlink_fields, &hopper_nvlink_fields}) {
    std::vector<Field> fields;
    for (const unsigned link : active) {
      for (const Field& field : *per_link) fields.push_back({field.key, field.id, link});
    }
    gpu.fields(fields);
    if (gpu.reading.numbers.contains("nvlink_errors")) return;
  }
  gpu.fields(total_nvlink_fields);
}

void read_fabric(GpuQueries& gpu) {
  auto info = versioned<FabricInfo>(2);
  if (auto newer = versioned<SummarisedFabricInfo>(3);
      gpu.attempt("nvmlDeviceGetGpuFabricInfoV", &newer) == NVML_SUCCESS) {
    info = {.registration = newer.registration, .health = newer.health};
    gpu.reading.numbers["fabric_summary"] = newer.summary;
  } else if (!gpu.ask("nvmlDeviceGetGpuFabricInfoV", &info) &&
             !gpu.ask("nvmlDeviceGetGpuFabricInfo", &info.registration)) {
    return;
  }
  gpu.reading.numbers["fabric_state"] = info.registration.state;
  gpu.reading.numbers["fabric_status"] = info.registration.status;
  gpu.reading.numbers["fabric_health"] = info.health;
}

}  // namespace

void read_presence(GpuQueries& gpu) {
  // A handle and a name may be cached; a clock has to be read from the GPU.
  gpu.number("sm_mhz", "nvmlDeviceGetClockInfo", NVML_CLOCK_SM);
  gpu.text("model", "nvmlDeviceGetName");
  gpu.text("serial", "nvmlDeviceGetSerial");
  gpu.text("part_number", "nvmlDeviceGetBoardPartNumber");
  gpu.text("vbios", "nvmlDeviceGetVbiosVersion");
  gpu.text("inforom", "nvmlDeviceGetInforomImageVersion");
  if (std::array<char, 128> version{}; gpu.attempt("nvmlDeviceGetGspFirmwareVersion", version.data()) == NVML_SUCCESS) {
    gpu.reading.facts["gsp_firmware"] = printable(version.data(), version.size());
  }
  unsigned mig = 0;
  unsigned pending = 0;
  if (gpu.ask("nvmlDeviceGetMigMode", &mig, &pending)) gpu.reading.numbers["mig"] = mig;

  gpu.reading.numbers["processes"] = 0;
  for (const char* symbol : {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}) {
    // With no room for the list, the call says how much it needs.
    unsigned count = 0;
    if (gpu.attempt(symbol, &count, static_cast<nvmlProcessInfo_t*>(nullptr)) == NVML_ERROR_INSUFFICIENT_SIZE) {
      gpu.reading.numbers["processes"] += count;
    }
  }
}

void read_health(GpuQueries& gpu) {
  gpu.fields({{"recovery_action", recovery_action_field}, {"memory_celsius", NVML_FI_DEV_MEMORY_TEMP}});
  for (const auto read : {read_memory, read_clocks, read_heat_and_power, read_pcie, read_nvlinks, read_fabric}) {
    read(gpu);
  }
}

void read_links(GpuQueries& gpu) {
  read_active_nvlinks(gpu);
  read_fabric(gpu);
}

void read_settings(GpuQueries& gpu) {
  auto& numbers = gpu.reading.numbers;
  gpu.number_if_given("persistence", "nvmlDeviceGetPersistenceMode");
  gpu.number_if_given("max_sm_mhz", "nvmlDeviceGetMaxClockInfo", NVML_CLOCK_SM);
  gpu.number_if_given("set_sm_mhz", "nvmlDeviceGetApplicationsClock", NVML_CLOCK_SM);
  gpu.number_if_given("default_sm_mhz", "nvmlDeviceGetDefaultApplicationsClock", NVML_CLOCK_SM);
  gpu.number_if_given("set_memory_mhz", "nvmlDeviceGetApplicationsClock", NVML_CLOCK_MEM);
  gpu.number_if_given("default_memory_mhz", "nvmlDeviceGetDefaultApplicationsClock", NVML_CLOCK_MEM);

  // A clock that is on its way up or down is not held, so one that seems to be is watched for a while.
  const auto get = [&](const char* key) { return numbers.contains(key) ? numbers.at(key) : 0; };
  const ClockSetting sm{get("set_sm_mhz"), get("default_sm_mhz"), get("max_sm_mhz")};
  if (!sm.shows_lock(get("clock_reasons"), get("sm_mhz"))) return;
  for (int sample = 0; sample < 2; ++sample) {
    std::this_thread::sleep_for(100ms);
    unsigned mhz = 0;
    gpu.attempt("nvmlDeviceGetClockInfo", NVML_CLOCK_SM, &mhz);
    if (mhz != get("sm_mhz") || clock_reasons(gpu) != static_cast<Count>(get("clock_reasons"))) return;
  }
  numbers["held_sm_mhz"] = get("sm_mhz");
}

}  // namespace sanity::probes::nvml
