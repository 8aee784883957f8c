// The functions that every supported driver has.

#include <array>
#include <climits>
#include <cstdio>
#include <thread>
#include <vector>

#include "tests/probes/nvml/stand_in/script.hpp"

using namespace stand_in;

namespace {

std::vector<int> listed() {
  std::vector<int> gpus;
  for (int gpu = 0; gpu < slots; ++gpu) {
    if (value(gpu, "listed", 1) == 1) gpus.push_back(gpu);
  }
  return gpus;
}

std::string number_of(nvmlDevice_t gpu) {
  return std::to_string(gpu_of(gpu));
}

// GPU 2 is at 0000:31:00.0, unless the script has its "domain" and "bus".
nvmlPciInfo_t place_of(int gpu) {
  return {.domain = static_cast<unsigned>(value(gpu, "domain")),
          .bus = static_cast<unsigned>(value(gpu, "bus", 0x11 + 0x10 * gpu))};
}

// The key "model" is a position in this list.
constexpr std::array models = {"NVIDIA H200",           "NVIDIA H100 80GB HBM3", "NVIDIA B200",
                               "NVIDIA GB200",          "NVIDIA L40S",           "NVIDIA A100-SXM4-80GB",
                               "NVIDIA A100 80GB PCIe", "NVIDIA H200 NVL",       "NVIDIA H800"};

// For the kind "graphics": so many processes, with pids from "graphics_pid" on, each holding "graphics_bytes".
nvmlReturn_t give_processes(nvmlDevice_t handle, const char* function, const std::string& kind, std::int64_t in_all,
                            unsigned* count, nvmlProcessInfo_t* list) {
  const int gpu = gpu_of(handle);
  const unsigned room = *count;
  if (const nvmlReturn_t code = give(handle, function, count, kind); code != NVML_SUCCESS) return code;
  if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (unsigned index = 0; index < *count; ++index) {
    list[index] = {.pid = static_cast<unsigned>(value(gpu, kind + "_pid", 4242)) + index,
                   .usedGpuMemory = static_cast<unsigned long long>(value(gpu, kind + "_bytes", in_all / *count))};
  }
  return NVML_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

nvmlReturn_t nvmlInit_v2() {
  std::this_thread::sleep_for(std::chrono::milliseconds(value(whole_node, "start_ms")));
  return status(whole_node, __func__);
}

const char* nvmlErrorString(nvmlReturn_t code) {
  return code == NVML_ERROR_NO_PERMISSION ? "Insufficient Permissions" : "Scripted Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned size) {
  std::snprintf(version, size, "580.1.2");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(listed().size());
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* gpu) {
  *gpu = handle_of(listed().at(index));
  return status(gpu_of(*gpu), __func__);
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, nvmlDevice_t* gpu) {
  const std::string address = bus_id;
  for (int slot = 0; slot < slots; ++slot) {
    if (place_of(slot).domain != std::stoul(address, nullptr, 16)) continue;
    if (place_of(slot).bus != std::stoul(address.substr(address.find(':') + 1), nullptr, 16)) continue;
    *gpu = handle_of(slot);
    return status(slot, __func__);
  }
  return NVML_ERROR_NOT_FOUND;
}

// "MIG-3" is an instance of GPU 3.
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* gpu) {
  if (std::string(uuid).starts_with("MIG-GPU-")) return NVML_ERROR_NOT_FOUND;
  *gpu = handle_of(std::stoi(std::string(uuid).substr(4)));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t instance, nvmlDevice_t* gpu) {
  *gpu = instance;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t gpu, nvmlPciInfo_t* pci) {
  *pci = place_of(gpu_of(gpu));
  return status(gpu_of(gpu), __func__);
}

// Minor numbers run against the bus.
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t gpu, unsigned* minor) {
  return give(gpu, __func__, minor, "minor", slots - 1 - gpu_of(gpu));
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t gpu, char* text, unsigned size) {
  return give_text(gpu, __func__, text, size,
                   "GPU-" + number_of(gpu) + "-" + std::to_string(value(gpu_of(gpu), "card")));
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t gpu, char* text, unsigned size) {
  const bool grace = value(gpu_of(gpu), "grace") == 1;
  return give_text(gpu, __func__, text, size, grace ? "NVIDIA GH200 480GB" : models.at(value(gpu_of(gpu), "model")));
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t gpu, char* text, unsigned size) {
  return give_text(gpu, __func__, text, size, "165000" + number_of(gpu));
}

nvmlReturn_t nvmlDeviceGetBoardPartNumber(nvmlDevice_t gpu, char* text, unsigned size) {
  return give_text(gpu, __func__, text, size, "695-2G520-0280-001");
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t gpu, char* text, unsigned size) {
  return give_text(gpu, __func__, text, size, "96.00.A5");
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t gpu, nvmlClockType_t /*type*/, unsigned* mhz) {
  return give(gpu, __func__, mhz, "mhz", 345);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t gpu, nvmlUtilization_t* busy) {
  return give(gpu, __func__, &busy->gpu, "utilisation");
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t gpu, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  memory->total = 141ULL << 30U;
  memory->reserved = 1ULL << 30U;
  return give(gpu, __func__, &memory->used, "memory_used");
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t gpu, unsigned* milliwatts) {
  return give(gpu, __func__, milliwatts, "power", 75'000);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t gpu, nvmlPcieUtilCounter_t way, unsigned* kib_per_s) {
  return give(gpu, __func__, kib_per_s, way == NVML_PCIE_UTIL_TX_BYTES ? "pcie_tx" : "pcie_rx");
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t gpu, unsigned* current, unsigned* pending) {
  *pending = 0;
  return give(gpu, __func__, current, "mig");
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t gpu, unsigned* count, nvmlProcessInfo_t* list) {
  return give_processes(gpu, __func__, "processes", value(gpu_of(gpu), "memory_used"), count, list);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t gpu, unsigned* count, nvmlProcessInfo_t* list) {
  return give_processes(gpu, __func__, "graphics", 0, count, list);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t gpu, unsigned* count, nvmlProcessInfo_t* list) {
  return give_processes(gpu, __func__, "mps", 0, count, list);
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t gpu, nvmlComputeMode_t* mode) {
  return give(gpu, __func__, mode, "compute_mode");
}

nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t gpu, nvmlEnableState_t* mode) {
  return give(gpu, __func__, mode, "persistence", NVML_FEATURE_ENABLED);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t gpu, nvmlClockType_t type, unsigned* mhz) {
  return type == NVML_CLOCK_MEM ? give(gpu, __func__, mhz, "max_memory_mhz", 3201)
                                : give(gpu, __func__, mhz, "max_mhz", 1980);
}

nvmlReturn_t nvmlDeviceGetDefaultApplicationsClock(nvmlDevice_t gpu, nvmlClockType_t type, unsigned* mhz) {
  return type == NVML_CLOCK_MEM ? give(gpu, __func__, mhz, "default_memory_mhz", 3201)
                                : give(gpu, __func__, mhz, "default_mhz", 1980);
}

nvmlReturn_t nvmlDeviceGetApplicationsClock(nvmlDevice_t gpu, nvmlClockType_t type, unsigned* mhz) {
  return type == NVML_CLOCK_MEM
             ? give(gpu, __func__, mhz, "set_memory_mhz", value(gpu_of(gpu), "default_memory_mhz", 3201))
             : give(gpu, __func__, mhz, "set_mhz", value(gpu_of(gpu), "default_mhz", 1980));
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t gpu, unsigned /*link*/, nvmlIntNvLinkDeviceType_t* type) {
  *type = value(gpu_of(gpu), "nvswitch") == 1 ? NVML_NVLINK_DEVICE_TYPE_SWITCH : NVML_NVLINK_DEVICE_TYPE_GPU;
  return status(gpu_of(gpu), __func__);
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t gpu, nvmlEnableState_t* current, nvmlEnableState_t* pending) {
  *pending = NVML_FEATURE_ENABLED;
  return give(gpu, __func__, current, "ecc", NVML_FEATURE_ENABLED);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t gpu, nvmlMemoryErrorType_t type, nvmlEccCounterType_t span,
                                         unsigned long long* count) {
  const std::string kind = type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? "corrected" : "uncorrected";
  return give(gpu, __func__, count, span == NVML_VOLATILE_ECC ? kind : "lifetime_" + kind);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t gpu, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                                       unsigned* failed) {
  *corrected = 0;
  give(gpu, __func__, uncorrected, "remapped");
  give(gpu, __func__, pending, "remap_pending");
  return give(gpu, __func__, failed, "remap_failed");
}

// "field230" for a field of the GPU, and "field162.5" for link 5's alone. Blackwell's and Volta's need scripting.
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t gpu, int count, nvmlFieldValue_t* fields) {
  for (nvmlFieldValue_t* field = fields; field != fields + count; ++field) {
    const unsigned id = field->fieldId;
    const std::string key = "field" + std::to_string(id);
    const bool hopper = id == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION ||
                        (id >= NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY && id <= NVML_FI_DEV_NVLINK_ERROR_DL_CRC);
    const std::int64_t number =
        value(gpu_of(gpu), key + "." + std::to_string(field->scopeId), value(gpu_of(gpu), key, hopper ? 0 : -1));
    field->nvmlReturn = number < 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
    field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field->value.ullVal = number;
  }
  return status(gpu_of(gpu), __func__);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t gpu, unsigned long long* reasons) {
  return give_clock_reasons(gpu, __func__, reasons);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t gpu, nvmlTemperatureSensors_t /*sensor*/, unsigned* celsius) {
  static std::array<int, slots> asked;
  if (++asked.at(gpu_of(gpu)) > value(gpu_of(gpu), "celsius_answers", INT_MAX)) return NVML_ERROR_NOT_SUPPORTED;
  return give(gpu, __func__, celsius, "celsius", 34 + gpu_of(gpu));
}

nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t gpu, nvmlTemperatureThresholds_t which, unsigned* celsius) {
  return give(gpu, __func__, celsius, which == NVML_TEMPERATURE_THRESHOLD_SLOWDOWN ? "slowdown" : "memory_limit", 89);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t gpu, unsigned* milliwatts) {
  return give(gpu, __func__, milliwatts, "power_limit", 700'000);
}

nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t gpu, unsigned* milliwatts) {
  return give(gpu, __func__, milliwatts, "default_power_limit", 700'000);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t gpu, unsigned* generation) {
  return give(gpu, __func__, generation, "generation", 5);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t gpu, unsigned* width) {
  return give(gpu, __func__, width, "width", 16);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t gpu, unsigned* width) {
  return give(gpu, __func__, width, "max_width", 16);
}

nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t gpu, unsigned* count) {
  return give(gpu, __func__, count, "replays");
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t gpu, unsigned link, nvmlEnableState_t* state) {
  if (link >= 18) return NVML_ERROR_INVALID_ARGUMENT;
  if (link >= value(gpu_of(gpu), "links", 18)) return NVML_ERROR_NOT_SUPPORTED;
  return give(gpu, __func__, state, "link" + std::to_string(link), NVML_FEATURE_ENABLED);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
