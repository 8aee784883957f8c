#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "core/names.hpp"

namespace sanity {

enum class DeviceKind : std::uint8_t { cpu, cuda };

constexpr auto names(DeviceKind /*tag*/) {
  return std::to_array<std::string_view>({"cpu", "cuda"});
}

struct Device {
  DeviceKind kind = DeviceKind::cpu;
  std::string label;  // "cpu", or "gpu3" in the order of the PCI bus; empty where a result has no single device
  std::string model;
  std::string uuid;
  std::string bus_id;
};

// How a probe ended. These are facts; the verdicts are drawn from them elsewhere.
enum class Outcome : std::uint8_t {
  verified,       // the work finished, and its result was right
  wrong,          // the result was wrong
  hung,           // the device made no progress
  device_error,   // the driver reported a failure of the device itself
  checker_error,  // the checker or its surroundings failed
  not_applicable,
};

constexpr auto names(Outcome /*tag*/) {
  return std::to_array<std::string_view>(
      {"verified", "wrong", "hung", "device-error", "checker-error", "not-applicable"});
}

// One check on one device; for a collective, one node's view of it.
struct Measurement {
  std::string check;
  std::string node;
  Device device;
  Outcome outcome = Outcome::checker_error;
  std::string detail;  // short, since it ends up in a drain reason: what was wrong, or why nothing was measured
  std::map<std::string, double> figures;  // the unit is part of the key
  std::string workload;  // all that decides the result's bits besides the model: data type, shape, library, algorithm
  std::string digest;    // of the result; equal on healthy devices of the same model and workload
  std::string limits;    // a power cap or clock setting that departs from the model's defaults; empty if none
  bool shared = false;   // another process used the device meanwhile, so a low figure proves nothing
  std::string drill;     // the drill that acted on this measurement, if any
  double seconds = 0;
  bool unconfirmed = false;  // a retest was due, and did not finish under the same conditions
};

}  // namespace sanity
