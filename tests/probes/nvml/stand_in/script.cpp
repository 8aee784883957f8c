#include "tests/probes/nvml/stand_in/script.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>

namespace stand_in {
namespace {

std::array<int, slots> clock_samples;

std::string beside_library(const char* name) {
  Dl_info library{};
  dladdr(&clock_samples, &library);
  const std::string path = library.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + name;
}

const std::map<std::string, std::int64_t>& script() {
  static const auto lines = [] {
    std::ifstream file(beside_library("nvml.script"));
    std::map<std::string, std::int64_t> read;
    for (std::string key, number; file >> key >> number;) read[key] = std::stoll(number, nullptr, 0);
    return read;
  }();
  return lines;
}

}  // namespace

std::int64_t value(int gpu, const std::string& key, std::int64_t healthy) {
  for (const std::string& name : {std::to_string(gpu) + "." + key, key}) {
    if (script().contains(name)) return script().at(name);
  }
  return healthy;
}

nvmlReturn_t status(int gpu, const char* function) {
  const std::int64_t code = value(gpu, function, value(gpu, "status"));
  if (code < 0) {
    for (;;) pause();
  }
  return static_cast<nvmlReturn_t>(code);
}

std::int64_t take_event() {
  std::int64_t type = 0;
  if (std::ifstream(beside_library("nvml.event")) >> type) unlink(beside_library("nvml.event").c_str());
  return type;
}

nvmlDevice_t handle_of(int gpu) {
  return reinterpret_cast<nvmlDevice_t>(&clock_samples.at(gpu));
}

int gpu_of(nvmlDevice_t handle) {
  return static_cast<int>(reinterpret_cast<int*>(handle) - clock_samples.data());
}

nvmlReturn_t give_text(nvmlDevice_t handle, const char* function, char* out, unsigned size, const std::string& text) {
  if (text.size() >= size) return NVML_ERROR_INSUFFICIENT_SIZE;
  out[text.copy(out, size)] = '\0';
  return status(gpu_of(handle), function);
}

nvmlReturn_t give_clock_reasons(nvmlDevice_t handle, const char* function, unsigned long long* reasons) {
  const int gpu = gpu_of(handle);
  const bool over = ++clock_samples.at(gpu) > value(gpu, "reasons_last_samples", 1000);
  return give(handle, function, reasons, over ? "later_reasons" : "reasons", nvmlClocksEventReasonGpuIdle);
}

}  // namespace stand_in
