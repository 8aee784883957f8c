#include "probes/devices/nvml/activity.hpp"

#include <cmath>
#include <utility>

namespace sanity::probes::nvml {

ActivityMeter::ActivityMeter(nvmlDevice_t handle) : handle_(handle) {
  nvmlGpmSupport_t support{.version = NVML_GPM_SUPPORT_VERSION};
  supported_ = handle != nullptr && SANITY_NVML(nvmlGpmQueryDeviceSupport, handle, &support) == NVML_SUCCESS &&
               support.isSupportedDevice != 0;
  for (nvmlGpmSample_t& sample : samples_) {
    supported_ = supported_ && SANITY_NVML(nvmlGpmSampleAlloc, &sample) == NVML_SUCCESS;
  }
}

ActivityMeter::~ActivityMeter() {
  for (nvmlGpmSample_t sample : samples_) {
    if (sample != nullptr) SANITY_NVML(nvmlGpmSampleFree, sample);
  }
}

std::optional<Activity> ActivityMeter::read() {
  if (!supported_) return std::nullopt;
  std::swap(samples_[0], samples_[1]);
  const bool sampled = SANITY_NVML(nvmlGpmSampleGet, handle_, samples_[1]) == NVML_SUCCESS;
  if (!std::exchange(primed_, sampled) || !sampled) return std::nullopt;

  nvmlGpmMetricsGet_t query{
      .version = NVML_GPM_METRICS_GET_VERSION, .numMetrics = 3, .sample1 = samples_[0], .sample2 = samples_[1]};
  query.metrics[0].metricId = NVML_GPM_METRIC_SM_UTIL;
  query.metrics[1].metricId = NVML_GPM_METRIC_ANY_TENSOR_UTIL;
  query.metrics[2].metricId = NVML_GPM_METRIC_DRAM_BW_UTIL;
  if (SANITY_NVML(nvmlGpmMetricsGet, &query) != NVML_SUCCESS) return std::nullopt;
  const auto value_of = [](const nvmlGpmMetric_t& metric) {
    return metric.nvmlReturn == NVML_SUCCESS && std::isfinite(metric.value) ? std::optional(metric.value)
                                                                            : std::nullopt;
  };
  const auto sm = value_of(query.metrics[0]);
  if (!sm) return std::nullopt;
  return Activity{*sm, value_of(query.metrics[1]), value_of(query.metrics[2])};
}

}  // namespace sanity::probes::nvml
