// A worker's side of the conversation with its supervisor.
#pragma once

#include <functional>

#include "core/protocol/work.hpp"

namespace sanity::probes {

// Safe from any thread. Ends the process if the supervisor is gone.
void send(const WorkerEvent& event);

// The whole life of a worker: reads the order, does the work, and exits without running any library's teardown.
// An exception from `work` means that it found no device, and is reported for every check of the order.
[[noreturn]] void serve(const std::function<void(const WorkOrder&)>& work);
// The same, for a worker that can test only one kind of device.
[[noreturn]] void serve(DeviceKind kind, const std::function<void(const WorkOrder&)>& work);

// Reports the exception in flight once for each check, without a device.
void report_no_device(const WorkOrder& order);

}  // namespace sanity::probes
