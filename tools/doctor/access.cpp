#include "tools/doctor/access.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <map>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "slurm/gres.hpp"

namespace sanity::doctor {
namespace {

// For all of a node's GPUs together. Without persistence mode, opening one starts it, which takes a second or two.
constexpr auto opening_limit = 30s;

int count_own_cpus() {
  // One cpu_set_t holds 1,024 CPUs, and the kernel refuses a mask that is smaller than its own.
  std::array<cpu_set_t, 16> sets{};
  return sched_getaffinity(0, sizeof sets, sets.data()) == 0 ? CPU_COUNT_S(sizeof sets, sets.data()) : 0;
}

// As CUDA does, for reading and writing. A driver may hang in it.
int error_of_opening(const fs::path& file, Clock::time_point deadline) {
  const auto attempt = [&] {
    const Descriptor device(open(file.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    return std::to_string(device.get() < 0 ? errno : 0);
  };
  const auto left = std::chrono::duration_cast<std::chrono::milliseconds>(deadline - Clock::now());
  const auto answer = left > 0ms ? ask_detached(attempt, left) : std::nullopt;
  return answer ? std::stoi(*answer) : ETIMEDOUT;
}

void judge_gpu_files(const std::vector<GpuFile>& gpus, Diagnostics& diagnostics) {
  std::map<int, std::vector<std::string>> files_by_error;
  for (const GpuFile& gpu : gpus) {
    if (gpu.error != 0) files_by_error[gpu.error].push_back(gpu.path);
  }
  for (const auto& [error, files] : files_by_error) {
    diagnostics.push_back(
        {Severity::mistake, "GPUs",
         fmt::format("Root's checks cannot open {}: {}.{} They can neither confirm a fault nor clear the "
                     "node.",
                     printable(join(files), 400), std::strerror(error),
                     error == EPERM ? " A device cgroup denies it." : "")});
  }
}

}  // namespace

AccessFacts survey_access(const std::string& node, const fs::path& gres_conf, const fs::path& sysroot) {
  AccessFacts access{.cpus = count_own_cpus(), .cpus_online = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))};
  access.gpus_are_no_gres = slurm::select_job_gpus("", "", node, gres_conf, sysroot, {}).mapping == GpuMapping::no_gres;
  try {
    const auto deadline = Clock::now() + opening_limit;
    for (const fs::path& file : slurm::gres_gpu_files(node, gres_conf, sysroot)) {
      access.gpus.push_back({file, error_of_opening(file, deadline)});
    }
  } catch (const std::runtime_error& error) {
    access.gres_error = error.what();
  }
  return access;
}

Diagnostics judge_access(const AccessFacts& access) {
  Diagnostics diagnostics;
  const auto opened = std::ranges::count(access.gpus, 0, &GpuFile::error);
  judge_gpu_files(access.gpus, diagnostics);
  if (!access.leave_error.empty()) {
    const bool confined = access.cpus < access.cpus_online || opened < std::ssize(access.gpus);
    diagnostics.push_back(
        {confined ? Severity::mistake : Severity::warning, "cgroup",
         fmt::format("Root's checks cannot leave the cgroup of their step: {}.", access.leave_error)});
  }
  if (!access.gres_error.empty()) {
    diagnostics.push_back({Severity::warning, "GRES", fmt::format("No GPU was opened: {}.", access.gres_error)});
  }
  if (access.gpus_are_no_gres) {
    diagnostics.push_back(
        {Severity::warning, "GRES",
         "Slurm does not hand out its GPUs, so no job's checks put load on them. Give the node Gres=gpu:N "
         "in slurm.conf, and AutoDetect= or File= in gres.conf."});
  }
  diagnostics.push_back({Severity::note, "access",
                         fmt::format("Root's checks open {} and run on {} of {}.", counted(opened, "GPU"), access.cpus,
                                     counted(access.cpus_online, "CPU"))});
  return diagnostics;
}

}  // namespace sanity::doctor
