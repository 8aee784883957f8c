// What NVML says of one GPU under load. A channel that it cannot read stays NaN.
#pragma once

#include <map>

#include "probes/checks/endurance/curve.hpp"
#include "probes/devices/nvml/activity.hpp"

namespace sanity::probes {

class GpuSensors {
 public:
  explicit GpuSensors(const std::string& bus_id);

  CurvePoint read();

 private:
  void read_heat(CurvePoint& point) const;
  void read_reasons(CurvePoint& point) const;
  void read_ecc(CurvePoint& point, Channel channel, nvmlMemoryErrorType_t type);

  nvmlDevice_t handle_;
  nvml::ActivityMeter activity_;
  std::map<Channel, double> first_counts_;
};

}  // namespace sanity::probes
