// The functions that an older driver lacks. They use nvml.h's own structures, which proves the worker's copies right.

#include <thread>

#include "tests/probes/nvml/stand_in/script.hpp"

using namespace stand_in;

namespace {

template <typename Info>
nvmlReturn_t give_fabric(nvmlDevice_t gpu, const char* function, Info* info) {
  give(gpu, function, &info->clusterUuid[0], "rack");
  info->cliqueId = 1;
  give(gpu, function, &info->status, "fabric_status");
  give(gpu, function, &info->healthMask, "fabric_health", 0xaa);
  return give(gpu, function, &info->state, "fabric_state", NVML_GPU_FABRIC_STATE_COMPLETED);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

nvmlReturn_t nvmlDeviceGetGspFirmwareVersion(nvmlDevice_t gpu, char* version) {
  return give_text(gpu, __func__, version, NVML_GSP_FIRMWARE_VERSION_BUF_SIZE, "580.1.2");
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t gpu, unsigned long long* reasons) {
  return give_clock_reasons(gpu, __func__, reasons);
}

nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t gpu, nvmlEccSramErrorStatus_t* sram) {
  if (sram->version != nvmlEccSramErrorStatus_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  give(gpu, __func__, &sram->aggregateUncParity, "lifetime_uncorrected");
  give(gpu, __func__, &sram->volatileUncParity, "sram_parity");
  give(gpu, __func__, &sram->volatileUncSecDed, "sram_secded");
  return give(gpu, __func__, &sram->bThresholdExceeded, "sram_threshold");
}

nvmlReturn_t nvmlDeviceGetMarginTemperature(nvmlDevice_t gpu, nvmlMarginTemperature_t* margin) {
  if (margin->version != nvmlMarginTemperature_v1) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return give(gpu, __func__, &margin->marginTemperature, "margin", 50);
}

nvmlReturn_t nvmlDeviceGetC2cModeInfoV(nvmlDevice_t gpu, nvmlC2cModeInfo_v1_t* mode) {
  return give(gpu, __func__, &mode->isC2cEnabled, "c2c");
}

// It knows the third version only if the script has a summary.
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t gpu, nvmlGpuFabricInfoV_t* any_version) {
#ifdef nvmlGpuFabricInfo_v3
  if (any_version->version == nvmlGpuFabricInfo_v3 && value(gpu_of(gpu), "fabric_summary") > 0) {
    auto* newer = reinterpret_cast<nvmlGpuFabricInfo_v3_t*>(any_version);
    give(gpu, __func__, &newer->healthSummary, "fabric_summary");
    return give_fabric(gpu, __func__, newer);
  }
#endif
  if (any_version->version != nvmlGpuFabricInfo_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return give_fabric(gpu, __func__, reinterpret_cast<nvmlGpuFabricInfo_v2_t*>(any_version));
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t gpu, nvmlGpmSupport_t* support) {
  return give(gpu, __func__, &support->isSupportedDevice, "gpm", 1);
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* /*set*/) {
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedEventTypes(nvmlDevice_t gpu, unsigned long long* types) {
  return give(gpu, __func__, types, "events", 0xffff);
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t gpu, unsigned long long /*types*/, nvmlEventSet_t /*set*/) {
  return status(gpu_of(gpu), __func__);
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t /*set*/, nvmlEventData_t* event, unsigned /*milliseconds*/) {
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  event->eventType = take_event();
  return event->eventType == 0 ? NVML_ERROR_TIMEOUT : NVML_SUCCESS;
}

// A sample only remembers its GPU.
nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  *sample = reinterpret_cast<nvmlGpmSample_t>(new int);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  delete reinterpret_cast<int*>(sample);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t gpu, nvmlGpmSample_t sample) {
  *reinterpret_cast<int*>(sample) = gpu_of(gpu);
  return status(gpu_of(gpu), __func__);
}

// "gpm2" for the metric of that number.
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* query) {
  for (auto* metric = query->metrics; metric != query->metrics + query->numMetrics; ++metric) {
    metric->nvmlReturn = NVML_SUCCESS;
    metric->value =
        static_cast<double>(value(*reinterpret_cast<int*>(query->sample2), "gpm" + std::to_string(metric->metricId)));
  }
  return NVML_SUCCESS;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
