#include "probes/devices/cpu/processor.hpp"

#include <sys/utsname.h>

#include <bit>
#include <ctime>
#include <fstream>
#include <thread>

namespace sanity::probes {
namespace {

std::string model_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  // Arm kernels give no model name.
  utsname system{};
  uname(&system);
  return system.machine;
}

}  // namespace

Device describe_processor() {
  return {.kind = DeviceKind::cpu, .label = "cpu", .model = model_name()};
}

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
}

void stall(const DrillEffect& effect) {
  std::this_thread::sleep_for(std::chrono::seconds(effect.stall_seconds));
}

void corrupt(const DrillEffect& effect, std::span<float> result) {
  if (!effect.flip) return;
  float& element = result[effect.flip->element % result.size()];
  element = std::bit_cast<float>(std::bit_cast<std::uint32_t>(element) ^ (1U << (effect.flip->bit % 32)));
}

}  // namespace sanity::probes
