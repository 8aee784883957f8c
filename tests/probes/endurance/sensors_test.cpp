// Replays a file of readings in the place of NVML, through the burn's own sensors, recorder and rules.

#include "probes/checks/endurance/sensors.hpp"

#include <fstream>
#include <sstream>

#include <gtest/gtest.h>

#include "core/judge/assess.hpp"
#include "probes/checks/endurance/curve_figures.hpp"

namespace sanity::probes {
namespace {

struct {
  double seconds = 0;
  unsigned celsius = 0;  // 0 where the driver gave no answer
  unsigned milliwatts = 0;
  unsigned sm_mhz = 0;
  unsigned long long reasons = 0;
} replayed;

template <typename Number>
nvmlReturn_t answer(Number* out, Number value) {
  *out = value;
  return replayed.celsius > 0 ? NVML_SUCCESS : NVML_ERROR_TIMEOUT;
}

template <typename Lambda>
void* symbol(Lambda function) {
  return reinterpret_cast<void*>(+function);
}

Measurement replay(const std::string& name, double until) {
  std::ifstream file(SANITY_FIXTURES "/" + name);
  GpuSensors sensors("0000:11:00.0");
  CurveRecorder recorder(until);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    std::istringstream(line) >> replayed.seconds >> replayed.celsius >> replayed.milliwatts >> replayed.sm_mhz >>
        std::hex >> replayed.reasons;
    if (replayed.seconds >= until) break;
    CurvePoint sample = sensors.read();
    sample.set(Channel::seconds, replayed.seconds + 0.5);
    sample.set(Channel::tflops, 0.45 * replayed.sm_mhz);
    recorder.add(sample);
  }
  recorder.finish();
  Measurement burn{
      .check = "burn", .outcome = Outcome::verified, .figures = figures_of_burn(recorder.curve()), .own = true};
  assess(burn, {});
  return burn;
}

TEST(BurnSensors, ASeriesWithThrottlingGivesItsOnset) {
  const Measurement burn = replay("throttling.txt", 60);
  EXPECT_EQ(burn.figures.at("seconds_to_throttle"), 31.5);
  EXPECT_EQ(burn.figures.at("headroom_celsius"), 2);
  EXPECT_NEAR(burn.figures.at("lost_to_heat_percent"), 15, 2);
  EXPECT_EQ(burn.figures.at("slowdown_percent"), 0);
  EXPECT_FALSE(burn.figures.contains("tensor_active_percent")) << "this driver has no GPM";
  EXPECT_EQ(burn.symptoms.at(0).verdict, Verdict::warn);
}

// Its samples with 0x20 are at 3.5 s, which stands alone, and at 17, 18, 20.5 and 21 s.
TEST(BurnSensors, ARealGpuThatThrottlesOnAndOffGivesItsOnset) {
  const Measurement burn = replay("h100.txt", 22);
  EXPECT_EQ(burn.figures.at("seconds_to_throttle"), 17);
  EXPECT_NEAR(burn.figures.at("throttled_percent"), 100 * 2.5 / 22, 0.1);
  EXPECT_EQ(burn.symptoms.at(0).summary, "throttled for heat after 17 s, at up to 77 C");
  EXPECT_TRUE(replay("h100.txt", 17).symptoms.empty());
}

TEST(BurnSensors, ThePowerCapIsNoThrottling) {
  const Measurement burn = replay("throttling.txt", 30);
  EXPECT_NEAR(burn.figures.at("power_percent"), 99.4, 0.5);
  EXPECT_FALSE(burn.figures.contains("seconds_to_throttle"));
  EXPECT_TRUE(burn.symptoms.empty());
}

}  // namespace

nvmlReturn_t nvml::start() {
  return NVML_SUCCESS;
}

void* nvml::find_symbol(const char* name) {
  using Gpu = nvmlDevice_t;
  static const std::map<std::string_view, void*> symbols{
      {"nvmlDeviceGetHandleByPciBusId_v2", symbol([](const char*, Gpu* gpu) {
         *gpu = reinterpret_cast<Gpu>(&replayed);
         return NVML_SUCCESS;
       })},
      {"nvmlDeviceGetTemperature",
       symbol([](Gpu, nvmlTemperatureSensors_t, unsigned* out) { return answer(out, replayed.celsius); })},
      {"nvmlDeviceGetTemperatureThreshold",
       symbol([](Gpu, nvmlTemperatureThresholds_t, int* out) { return answer(out, 89); })},
      {"nvmlDeviceGetPowerUsage", symbol([](Gpu, unsigned* out) { return answer(out, replayed.milliwatts); })},
      {"nvmlDeviceGetEnforcedPowerLimit", symbol([](Gpu, unsigned* out) { return answer(out, 700'000U); })},
      {"nvmlDeviceGetCurrentClocksThrottleReasons",
       symbol([](Gpu, unsigned long long* out) { return answer(out, replayed.reasons); })},
  };
  return symbols.contains(name) ? symbols.at(name) : nullptr;
}

}  // namespace sanity::probes
