#include "slurm/driver_gpus.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include "base/process.hpp"
#include "base/system_files.hpp"
#include "base/text.hpp"

namespace sanity::slurm {
namespace {

// Slurm counts compute instances, which the driver shows as gpuMINOR/mig/giN/ciM.
int count_mig_instances(const fs::path& driver, const std::string& minor) {
  int count = 0;
  for (const fs::path& gpu_instance : entries_of(driver / "capabilities" / ("gpu" + minor) / "mig")) {
    for (const fs::path& entry : entries_of(gpu_instance)) count += entry.filename().string().starts_with("ci") ? 1 : 0;
  }
  return count;
}

// A line for each GPU: its minor number, MIG instances and model.
std::string describe_driver_gpus(const fs::path& driver) {
  std::string text;
  for (const fs::path& folder : entries_of(driver / "gpus")) {
    auto record = values_in(folder / "information");
    const std::string minor = record["Device Minor"];
    if (minor.empty() || record["GPU Excluded"] == "Yes") continue;
    std::string model = lower(record["Model"]);
    std::ranges::replace(model, ' ', '_');
    text += fmt::format("{} {} {}\n", minor, count_mig_instances(driver, minor), model == "unknown" ? "" : model);
  }
  return text;
}

}  // namespace

std::optional<std::vector<DriverGpu>> list_driver_gpus(const fs::path& sysroot, std::chrono::milliseconds limit) {
  // Reading these files takes the driver's lock, which a hung driver never gives up.
  const auto answer = ask_detached([&] { return describe_driver_gpus(sysroot / "proc/driver/nvidia"); }, limit);
  if (!answer) return std::nullopt;
  std::vector<DriverGpu> gpus;
  for (const std::string& line : split(*answer, "\n")) {
    DriverGpu& gpu = gpus.emplace_back();
    std::istringstream(line) >> gpu.minor >> gpu.mig_instances >> gpu.model;
    // This asks the cgroup without opening the file, which would start the GPU.
    gpu.accessible = access((sysroot / fmt::format("dev/nvidia{}", gpu.minor)).c_str(), R_OK) == 0;
  }
  return gpus;
}

}  // namespace sanity::slurm
