// What one device did over the time of a burn.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/protocol/work.hpp"

namespace sanity::probes {

enum class Channel : std::uint8_t {
  seconds,  // where the point ends; it begins where the one before it ends
  tflops,
  memory_gb_per_s,
  celsius,
  memory_celsius,
  headroom_celsius,
  watts,
  limit_watts,
  sm_mhz,
  throttled_percent,  // of the time, for heat; the software power cap is no throttling
  slowdown_percent,   // of the time, by the hardware's own protection
  sm_active_percent,
  tensor_active_percent,
  kernel_running_percent,  // what NVML calls utilisation
  ecc_corrected,           // since the burn began
  ecc_uncorrected,
  throttled_at,  // in one point at most: when throttling first set in and was no flicker
};
SANITY_NAMES(Channel, "seconds", "tflops", "memory_gb_per_s", "celsius", "memory_celsius", "headroom_celsius", "watts",
             "limit_watts", "sm_mhz", "throttled_percent", "slowdown_percent", "sm_active_percent",
             "tensor_active_percent", "kernel_running_percent", "ecc_corrected", "ecc_uncorrected", "throttled_at")

// What was not measured is NaN.
struct CurvePoint {
  CurvePoint() { values.fill(NAN); }

  float operator[](Channel channel) const { return values.at(static_cast<std::size_t>(channel)); }
  void set(Channel channel, double value) { values.at(static_cast<std::size_t>(channel)) = static_cast<float>(value); }

  std::array<float, names(Channel{}).size()> values{};
};

using Curve = std::vector<CurvePoint>;

// With this setting, a burn writes each point as a line to the descriptor that a team of one needs for no listener.
constexpr const char* stream_curve_setting = "burn.stream";
constexpr int curve_fd = worker_listener_fd;

// "gpu3 12.5 671.2 nan ..."
std::string encode_point(const std::string& device, const CurvePoint& point);
std::pair<std::string, CurvePoint> decode_point(const std::string& line);

// The last line of a device whose burn ends early, while the others may burn on for days. Nothing for a point's line.
std::string encode_dropout(const Measurement& measurement);
std::optional<Measurement> decode_dropout(const std::string& line);

// Merges samples into about 150 points at most, however long the burn is. They lie closest while the device warms up.
class CurveRecorder {
 public:
  explicit CurveRecorder(double planned_seconds) : widest_(planned_seconds / 100) {}

  // These return the point that they complete, if any.
  std::optional<CurvePoint> add(CurvePoint sample);
  std::optional<CurvePoint> finish();

  const Curve& curve() const { return curve_; }

 private:
  struct Spell {
    double begin = 0;
    double end = 0;
  };

  void watch_for_throttling(CurvePoint& sample);

  double widest_;
  Curve curve_;
  std::array<double, names(Channel{}).size()> totals_{};
  std::array<double, names(Channel{}).size()> weights_{};
  double now_ = 0;
  std::vector<Spell> throttled_;  // the recent samples that were
  bool onset_noted_ = false;
};

// The point that stands for the swings at a burn's end. Of what was sensed it keeps only the counts of errors.
CurvePoint point_of_swings(const CurvePoint& sensed, double seconds);

// Over time. NaN if the channel has no value between the two.
double mean_between(const Curve& curve, Channel channel, double from, double to);

}  // namespace sanity::probes
