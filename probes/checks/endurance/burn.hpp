// The check `burn`, for any device.
#pragma once

#include <atomic>
#include <functional>

#include "kernels/word_pattern.hpp"
#include "probes/checks/compute/gemm.hpp"
#include "probes/checks/endurance/curve.hpp"
#include "probes/checks/endurance/swings.hpp"
#include "probes/transport/group.hpp"

namespace sanity::probes {

// The device's side of a burn.
class BurnLoad {
 public:
  virtual ~BurnLoad() = default;

  virtual Multiplier& multiplier() = 0;
  virtual std::size_t memory_bytes() const = 0;
  // Waits for the device. Checks that the memory still holds the last pattern, if there was one, and writes this.
  virtual std::optional<std::string> replace_pattern(kernels::patterns::WordPattern pattern,
                                                     const DrillEffect& effect) = 0;
  // The clock that rates are measured by.
  virtual double seconds() const = 0;
  // Called on a thread of its own, so that a slow answer leaves the device busy.
  virtual CurvePoint sense() = 0;
};

// How a device's thread shows that it is alive, and keeps in step with the others.
struct Heartbeat {
  std::atomic<std::int64_t> products = 0;
  std::atomic<std::int64_t> phases = 0;
  std::atomic<bool> on_device = false;      // the present phase is
  std::atomic<bool> loaded = false;         // until then, a stall in a phase on the host is no hang
  std::atomic<bool> held = false;           // once loaded, it waits for as long as this is set
  std::shared_ptr<SwingStart> swing_start;  // null in a burn without swings
};

// Writes a line to curve_fd, if the order asks for that. False if it could not.
bool stream_line(const WorkOrder& order, const std::string& line);

// One device's burn. `position` is the device's among those under test, by which drills name it.
void burn_device(Probe& probe, BurnLoad& load, int position, Heartbeat& heartbeat);

// Makes the load of the device at this position, and burns it.
using DeviceBurn = std::function<void(Probe&, int position, Heartbeat&)>;

// Burns all of the node's devices at once, and sends a measurement for each. The probe gets the node's view.
void check_burn(Probe& probe, Group& team, const std::vector<Device>& devices, const DeviceBurn& burn);

class Gpu;
void check_burn_on_gpus(Probe& probe, Group& team, std::vector<Gpu>& gpus);
void check_burn_on_cpu(Probe& probe, Group& team);

// The same for combined_load.hpp. `gpus` are other objects than the exchanger's, and so have other streams.
class Exchanger;
void check_combined_load_on_gpus(Probe& probe, Group& team, Exchanger& exchanger, std::vector<Gpu>& gpus);
void check_combined_load_on_cpu(Probe& probe, Group& team, Exchanger& exchanger);

}  // namespace sanity::probes
