#include "base/cgroup.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace sanity::inline base {
namespace {

// This process's group in one hierarchy.
struct Membership {
  std::vector<std::string> controllers;  // none for version 2
  fs::path mount;
  std::vector<std::string> names;  // of the groups from the mount down

  fs::path folder(std::size_t depth) const {
    fs::path path = mount;
    for (std::size_t i = 0; i < depth; ++i) path /= names[i];
    return path;
  }
};

// Empty if the hierarchy is not mounted.
fs::path mount_of(const fs::path& root, const std::vector<std::string>& controllers) {
  std::ifstream table(root / "proc/self/mounts");
  fs::path found;
  // A later mount may cover an earlier one.
  for (std::string line; std::getline(table, line);) {
    const auto columns = split(line, " ");
    if (columns.size() < 4 || columns[2] != (controllers.empty() ? "cgroup2" : "cgroup")) continue;
    if (controllers.empty() || std::ranges::count(split(columns[3], ","), controllers.front()) > 0)
      found = root / fs::path(columns[1]).relative_path();
  }
  return found;
}

std::vector<Membership> memberships(const fs::path& root, const std::string& process = "self") {
  std::vector<Membership> found;
  std::ifstream table(root / "proc" / process / "cgroup");
  std::string number;
  std::string controllers;
  for (std::string path;
       std::getline(table, number, ':') && std::getline(table, controllers, ':') && std::getline(table, path);) {
    found.push_back({.controllers = split(controllers, ","), .names = split(path, "/")});
  }
  return found;
}

// Page cache is left out, since the kernel frees it before it kills.
std::int64_t bytes_in_use(const fs::path& group) {
  std::ifstream table(group / "memory.stat");
  std::int64_t used = 0;
  std::string key;
  for (std::int64_t bytes = 0, shared = 0; table >> key >> bytes;) {
    if (key == "anon" || key == "total_rss") used += bytes;
    // Version 1 has both keys, and the total comes last.
    if (key == "shmem" || key == "total_shmem") used += bytes - std::exchange(shared, bytes);
  }
  return used;
}

}  // namespace

std::vector<fs::path> groups_outside_step(const fs::path& root) {
  std::vector<fs::path> groups;
  for (Membership& own : memberships(root)) {
    const bool unified = own.controllers.empty();
    // Version 1 has slurm/uid_U/job_J/step_S, and keeps slurmstepd in the job's group. Version 2 has
    // slurmstepd.scope/JOB/step_S, where JOB may be an opaque id.
    const auto slurms = std::ranges::find_if(
        own.names, [&](const std::string& name) { return name.starts_with(unified ? "step_" : "job_"); });
    const auto depth = static_cast<std::size_t>(slurms - own.names.begin());
    if (slurms == own.names.end() || depth < 2 || (!unified && !own.names[depth - 1].starts_with("uid_"))) continue;
    own.mount = mount_of(root, own.controllers);
    if (own.mount.empty()) continue;
    // Only a leaf of version 2 can hold processes, and `system` is where Slurm puts those of no job.
    groups.push_back(unified ? own.folder(depth - 1) / "system" : own.folder(depth - 2));
  }
  return groups;
}

Freezer::Freezer(const fs::path& root, int pid) {
  for (Membership& own : memberships(root, std::to_string(pid))) {
    const bool unified = own.controllers.empty();
    if (!unified && std::ranges::count(own.controllers, "freezer") == 0) continue;
    own.mount = mount_of(root, own.controllers);
    if (!own.mount.empty())
      files_.push_back(own.folder(own.names.size()) / (unified ? "cgroup.events" : "freezer.state"));
  }
}

bool Freezer::is_frozen() const {
  for (const fs::path& file : files_) {
    std::ifstream stream(file);
    for (std::string line; std::getline(stream, line);) {
      if (line == "frozen 1" || line == "FROZEN" || line == "FREEZING") return true;
    }
  }
  return false;
}

void leave_step() {
  const auto groups = groups_outside_step("/");
  for (const fs::path& group : groups) {
    const std::string trouble = "cannot leave Slurm's step for " + group.string();
    const Descriptor members(checked(open((group / "cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC), trouble));
    checked(write_all(members.get(), std::to_string(getpid())) ? 0 : -1, trouble);
  }
  // task/affinity binds a task without any group. The kernel cuts the mask down to the CPUs that are allowed.
  if (groups.empty() && !std::getenv("SLURM_STEP_ID")) return;
  const std::vector<unsigned char> every_cpu(1024, 0xff);
  checked(sched_setaffinity(0, every_cpu.size(), reinterpret_cast<const cpu_set_t*>(every_cpu.data())),
          "cannot take the node's CPUs");
}

bool try_to_leave_step() {
  return geteuid() == 0 && or_log(leave_step);
}

void continue_outside_step() {
  const pid_t task = getpid();
  if (const pid_t child = checked(fork(), "cannot fork"); child != 0) {
    int status = 0;
    _exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != task) _exit(1);
  leave_step();
}

std::optional<std::int64_t> memory_headroom_bytes(const fs::path& root) {
  // Version 1 writes "no limit" as a number near 2^63, and version 2 as a word.
  constexpr std::int64_t unlimited = std::int64_t{1} << 60;
  std::optional<std::int64_t> least;
  for (Membership& own : memberships(root)) {
    const bool unified = own.controllers.empty();
    if (!unified && std::ranges::count(own.controllers, "memory") == 0) continue;
    own.mount = mount_of(root, own.controllers);
    for (std::size_t depth = 0; !own.mount.empty() && depth <= own.names.size(); ++depth) {
      const fs::path group = own.folder(depth);
      std::int64_t limit = 0;
      if (std::ifstream(group / (unified ? "memory.max" : "memory.limit_in_bytes")) >> limit && limit < unlimited)
        least = std::min(least.value_or(unlimited), std::max<std::int64_t>(0, limit - bytes_in_use(group)));
    }
  }
  return least;
}

}  // namespace sanity::inline base
