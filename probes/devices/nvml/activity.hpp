// How busy a GPU's SMs, tensor cores and memory are.
#pragma once

#include <array>
#include <optional>

#include "probes/devices/nvml/library.hpp"

namespace sanity::probes::nvml {

// In percent of the time between two readings. NVML's "utilisation" only says that some kernel was running.
struct Activity {
  double sm_percent = 0;                 // averaged over the SMs
  std::optional<double> tensor_percent;  // any tensor instruction
  std::optional<double> dram_percent;    // of the memory's peak bandwidth
};

// One GPU's performance counters (GPM), which exist from Hopper on.
class ActivityMeter {
 public:
  explicit ActivityMeter(nvmlDevice_t handle);
  ActivityMeter(const ActivityMeter&) = delete;
  ActivityMeter& operator=(const ActivityMeter&) = delete;
  ~ActivityMeter();

  // Since the last call, which must lie more than 100 ms back. Nothing on the first call, or without GPM.
  std::optional<Activity> read();

 private:
  nvmlDevice_t handle_;
  std::array<nvmlGpmSample_t, 2> samples_{};  // the earlier, and the later
  bool supported_ = false;
  bool primed_ = false;
};

}  // namespace sanity::probes::nvml
