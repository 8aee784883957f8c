// Waits for the driver's events on all GPUs, and prints "grave" or "minor" for each. It creates no CUDA context.
#include <cstdio>

#include "probes/devices/nvml/library.hpp"

namespace sanity::daemon {
namespace {

// Older headers lack the last two: a GPU that is unavailable, and one whose recovery action has changed.
constexpr unsigned long long grave_events = nvmlEventTypeDoubleBitEccError | 0x4000 | 0x8000;
// A job's own program can cause an Xid, and the kernel's log tells of the fatal ones anyway.
constexpr unsigned long long minor_events = nvmlEventTypeXidCriticalError;

bool subscribe(nvmlEventSet_t events) {
  unsigned count = 0;
  SANITY_NVML(nvmlDeviceGetCount_v2, &count);
  bool any = false;
  for (unsigned index = 0; index < count; ++index) {
    nvmlDevice_t device = nullptr;
    unsigned long long known = 0;
    if (SANITY_NVML(nvmlDeviceGetHandleByIndex_v2, index, &device) != NVML_SUCCESS ||
        SANITY_NVML(nvmlDeviceGetSupportedEventTypes, device, &known) != NVML_SUCCESS)
      continue;
    any |= SANITY_NVML(nvmlDeviceRegisterEvents, device, known & (grave_events | minor_events), events) == NVML_SUCCESS;
  }
  return any;
}

int wait_for_events() {
  nvmlEventSet_t events = nullptr;
  if (SANITY_NVML(nvmlEventSetCreate, &events) != NVML_SUCCESS || !subscribe(events)) return 1;
  for (;;) {
    nvmlEventData_t event{};
    const nvmlReturn_t status = SANITY_NVML(nvmlEventSetWait_v2, events, &event, 60'000U);
    if (status == NVML_ERROR_TIMEOUT) continue;
    std::puts(status != NVML_SUCCESS || (event.eventType & grave_events) != 0 ? "grave" : "minor");
    if (std::fflush(stdout) != 0 || status != NVML_SUCCESS) return 1;
  }
}

}  // namespace
}  // namespace sanity::daemon

int main() {
  return sanity::daemon::wait_for_events();
}
