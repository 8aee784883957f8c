// daemon-gpu-signs PID [SYSROOT] prints how the GPU fares that a rank computes on, as GpuSigns. It creates no CUDA
// context, but any call to NVML may hang.
#include <unistd.h>

#include <climits>
#include <thread>

#include "base/descriptor.hpp"
#include "base/statistics.hpp"
#include "core/model/rank_signs.hpp"
#include "probes/devices/nvml/bus.hpp"
#include "probes/devices/nvml/inventory.hpp"
#include "probes/devices/nvml/library.hpp"
#include "probes/devices/nvml/nvlink_wiring.hpp"

namespace sanity::daemon {
namespace {

namespace nvml = probes::nvml;

constexpr int clock_samples = 5;
constexpr auto clock_sample_gap = 75ms;
// Thermal slowdowns by the driver and in hardware.
constexpr unsigned long long heat_reasons = 0x20 | 0x40;
constexpr unsigned long long hardware_heat_reason = 0x40;
constexpr unsigned long long power_brake_reason = 0x80;
// It accompanies the last two, and stands alone for any other slowdown of the hardware's.
constexpr unsigned long long hardware_reason = 0x8;

nvmlDevice_t handle_of(const nvml::Card& card) {
  nvmlDevice_t handle = nullptr;
  const bool found =
      card.error.empty() && SANITY_NVML(nvmlDeviceGetHandleByPciBusId_v2, card.bus_id.c_str(), &handle) == NVML_SUCCESS;
  return found ? handle : nullptr;
}

// Nothing if the process is not on this GPU, and 0 if the driver does not say how much.
std::optional<std::int64_t> bytes_held(nvmlDevice_t gpu, unsigned pid) {
  for (const char* symbol : {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetMPSComputeRunningProcesses_v3"}) {
    std::vector<nvmlProcessInfo_t> listed(1024);
    auto count = static_cast<unsigned>(listed.size());
    if (nvml::call<decltype(nvmlDeviceGetComputeRunningProcesses_v3)>(symbol, gpu, &count, listed.data()) !=
        NVML_SUCCESS)
      continue;
    listed.resize(count);
    // NVML_VALUE_NOT_AVAILABLE is -1.
    if (const auto own = std::ranges::find(listed, pid, &nvmlProcessInfo_t::pid); own != listed.end())
      return std::max<std::int64_t>(0, static_cast<std::int64_t>(own->usedGpuMemory));
  }
  return std::nullopt;
}

// A rank often has a small context on the node's first GPU too.
const nvml::Card* card_of(unsigned pid, const std::vector<nvml::Card>& cards) {
  // Even if NVML's pids are those of another namespace.
  if (cards.size() == 1) return cards.data();
  const nvml::Card* fullest = nullptr;
  std::optional<std::int64_t> most;
  for (const nvml::Card& card : cards) {
    nvmlDevice_t gpu = handle_of(card);
    if (const auto bytes = gpu != nullptr ? bytes_held(gpu, pid) : std::nullopt; bytes > most) {
      most = bytes;
      fullest = &card;
    }
  }
  return fullest;
}

// As in the check `gpu`, one that NVML has dropped from its list keeps its place on the bus.
std::string label_of(const nvml::Card& card, const std::vector<nvml::Card>& cards, const fs::path& sysroot) {
  Readings on_bus = probes::gpus_on_bus(sysroot);
  probes::set_aside_other_cards(sysroot, on_bus);
  std::ptrdiff_t unlisted = 0;
  for (Reading& gpu : on_bus) {
    const std::string bus_id = gpu.facts.at("bus_id");
    if (bus_id >= card.bus_id || std::ranges::count(cards, bus_id, &nvml::Card::bus_id) > 0) continue;
    probes::read_driver_record(sysroot, gpu);
    if (gpu.numbers.contains("off_bus") || !probes::is_withheld(sysroot, gpu)) ++unlisted;
  }
  // Those that NVML lists without an address are among them.
  const auto before = std::span(cards.data(), &card);
  const auto nameless = std::ranges::count(before, "", &nvml::Card::bus_id);
  return "gpu" + std::to_string(std::ssize(before) + std::max<std::ptrdiff_t>(0, unlisted - nameless));
}

unsigned long long clock_reasons_of(nvmlDevice_t gpu) {
  // Older drivers have only the second name.
  for (const char* symbol : {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}) {
    unsigned long long reasons = 0;
    if (nvml::call<nvmlReturn_t(nvmlDevice_t, unsigned long long*)>(symbol, gpu, &reasons) == NVML_SUCCESS)
      return reasons;
  }
  return 0;
}

// A slowdown flickers on at a change of power state.
void sample_clock(nvmlDevice_t gpu, GpuSigns& signs) {
  std::vector<double> clocks;
  int hot = 0;
  int braked = 0;
  for (int sample = 0; sample < clock_samples; ++sample) {
    if (sample > 0) std::this_thread::sleep_for(clock_sample_gap);
    if (unsigned mhz = 0; SANITY_NVML(nvmlDeviceGetClockInfo, gpu, NVML_CLOCK_SM, &mhz) == NVML_SUCCESS)
      clocks.push_back(mhz);
    const unsigned long long reasons = clock_reasons_of(gpu);
    if ((reasons & heat_reasons) != 0) ++hot;
    if ((reasons & power_brake_reason) != 0 || (reasons & (hardware_reason | hardware_heat_reason)) == hardware_reason)
      ++braked;
  }
  if (!clocks.empty()) signs.clock_mhz = static_cast<int>(median(clocks, Between::lower));
  signs.too_hot = 2 * hot > clock_samples;
  signs.braked = 2 * braked > clock_samples;
}

// 0 if the driver does not say.
template <typename... Arguments>
int number_from(const char* symbol, nvmlDevice_t gpu, Arguments... arguments) {
  unsigned number = 0;
  const auto status =
      nvml::call<nvmlReturn_t(nvmlDevice_t, Arguments..., unsigned*)>(symbol, gpu, arguments..., &number);
  return status == NVML_SUCCESS ? static_cast<int>(number) : 0;
}

GpuSigns read_gpu_signs(unsigned pid, const fs::path& sysroot) {
  const auto cards = nvml::list_cards();
  const nvml::Card* card = card_of(pid, cards);
  nvmlDevice_t gpu = card != nullptr ? handle_of(*card) : nullptr;
  if (gpu == nullptr) return {};
  GpuSigns signs{.device = label_of(*card, cards, sysroot)};
  sample_clock(gpu, signs);
  signs.temperature = number_from("nvmlDeviceGetTemperature", gpu, NVML_TEMPERATURE_GPU);
  signs.power_limit_watts = number_from("nvmlDeviceGetEnforcedPowerLimit", gpu) / 1000;
  signs.pcie_lanes = number_from("nvmlDeviceGetCurrPcieLinkWidth", gpu);
  signs.nvlinks_up = nvml::read_nvlink_wiring({{.bus_id = card->bus_id}}).nvlinks;
  return signs;
}

}  // namespace
}  // namespace sanity::daemon

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape): only for lack of memory
  using namespace sanity;
  GpuSigns signs;
  try {
    if (count != 2 && count != 3) throw InputError("usage: daemon-gpu-signs PID [SYSROOT]");
    const auto pid = static_cast<unsigned>(parse_integer(words[1], 1, INT_MAX));
    signs = sanity::daemon::read_gpu_signs(pid, count == 3 ? words[2] : "/");
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, std::string(error.what()) + "\n");
  }
  write_all(STDOUT_FILENO, dump(signs) + "\n");
}
