#include "probes/checks/passive/checks.hpp"

#include <fcntl.h>
#include <mntent.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <memory>
#include <set>

#include "base/subprocess.hpp"
#include "base/system_files.hpp"

namespace sanity::probes {
namespace {

using MountPoints = std::optional<std::set<fs::path>>;

void read_controllers(const fs::path& root, Readings& readings) {
  for (const fs::path& controller : entries_of(root / "sys/devices/system/edac/mc")) {
    const auto uncorrected = number_in(controller / "ue_count");
    if (!uncorrected) continue;
    std::vector<std::string> dimms;
    for (const fs::path& dimm : *uncorrected > 0 ? entries_of(controller) : std::vector<fs::path>()) {
      if (number_in(dimm / "dimm_ue_count") > 0) dimms.push_back(first_line(dimm / "dimm_label"));
    }
    readings.push_back({controller.filename(),
                        {{"uncorrected", *uncorrected}},
                        {{"kind", "controller"}, {"dimms", printable(join(dimms), 80)}}});
  }
}

void read_poisoned_pages(const fs::path& root, Readings& readings) {
  const std::string corrupted = values_in(root / "proc/meminfo")["HardwareCorrupted"];
  if (corrupted.empty()) return;
  const std::int64_t kb = std::strtoll(corrupted.c_str(), nullptr, 10);
  Reading& pages = readings.emplace_back(Reading{"pages", {{"corrupted_kb", kb}}, {{"kind", "pages"}}});
  for (const fs::path& node : entries_of(root / "sys/devices/system/node")) {
    if (const auto total = number_in(node / "memory_failure/total")) pages.numbers["failures"] += *total;
  }
}

MountPoints read_mount_points(const fs::path& root) {
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent((root / "proc/mounts").c_str(), "r"), endmntent);
  if (!mounts) return std::nullopt;
  std::set<fs::path> points;
  while (const mntent* entry = getmntent(mounts.get())) {
    // An automounter's trigger is there whether or not the real file system came.
    if (std::strcmp(entry->mnt_type, "autofs") != 0) points.insert(fs::path(entry->mnt_dir) / "");
  }
  return points;
}

// Opening triggers an automount. statfs then asks the server, where stat may be answered from a cache.
int touch_mount(const fs::path& path) {
  close(open(path.c_str(), O_RDONLY));
  struct statfs ignored{};
  return statfs(path.c_str(), &ignored) == 0 ? 0 : errno;
}

// `status` is that of touch_mount's process.
Reading mount_reading(const std::string& path, std::optional<int> status, const MountPoints& points) {
  const int error = status && WIFEXITED(*status) ? WEXITSTATUS(*status) : 0;
  const auto state = [&] {
    if (!status) return "hung";
    if (!points || !WIFEXITED(*status)) return "unknown";
    if (!points->contains((fs::path(path) / "").lexically_normal())) return "missing";
    // A server that squashes root has still answered.
    return error == 0 || error == EACCES || error == EPERM ? "mounted" : "broken";
  };
  Reading reading{path, {}, {{"kind", "mount"}, {"state", state()}}};
  if (error != 0) reading.facts["error"] = std::strerror(error);
  return reading;
}

}  // namespace

void check_host(Probe& probe, const WorkOrder& order) {
  const fs::path root = order.sysroot;
  Readings& readings = probe.result.readings;
  probe.on_host("the memory counters");
  readings.push_back({"boot", {}, {{"kind", "boot"}, {"id", boot_id(root)}}});
  read_controllers(root, readings);
  read_poisoned_pages(root, readings);

  const auto& mounts = order.site.expect.mounts;
  // 5 s of the supervisor's usual 8, so that a hung mount gets its verdict as soon as a hung worker would.
  const auto patience = std::chrono::milliseconds(625) * (order.hang_seconds > 0 ? order.hang_seconds : 8);
  std::list<Subprocess> subprocesses;
  for (const std::string& path : mounts) {
    const auto touch = [&] { return touch_mount(root / fs::path(path).relative_path()); };
    subprocesses.emplace_back(Launch{.lifetime = Lifetime::own_group, .work = touch}, patience);
  }
  Subprocess::finish(subprocesses, [&] { probe.on_host("the mounts"); });

  const MountPoints points = mounts.empty() ? MountPoints() : read_mount_points(root);
  auto subprocess = subprocesses.begin();
  for (const std::string& path : mounts) readings.push_back(mount_reading(path, subprocess++->status(), points));
  probe.verified();
}

}  // namespace sanity::probes
