// What the daemon follows. Each only says that something has happened; a passive check then judges it.
#pragma once

#include "base/descriptor.hpp"
#include "base/process.hpp"
#include "core/config/config.hpp"
#include "core/judge/kernel_log/event_reader.hpp"
#include "daemon/look_timer.hpp"
#include "probes/devices/sysfs/kernel_log.hpp"

namespace sanity::daemon {

class KernelLogSource {
 public:
  // It begins with all that the log holds. Throws std::system_error.
  explicit KernelLogSource(const fs::path& sysroot);

  News poll(const EventOverrides& overrides);

 private:
  probes::KernelLog log_;
  std::vector<KernelEvent> events_;
  EventReader reader_;
};

class PortSource {
 public:
  // Grave if an RDMA port is no longer active, or is so again.
  News poll(const fs::path& sysroot, Clock::time_point now);
  void forget() { active_.reset(); }

 private:
  std::optional<Lines> active_;
  Clock::time_point due_at_;
};

// NVML can hang, so a worker waits for its events. It holds the GPUs open, which would keep them from being reset.
class NvmlSource {
 public:
  explicit NvmlSource(const Launch& launch);

  News poll();
  bool has_ended() const { return lines_.ended(); }

 private:
  Launch wired(Launch launch) const;

  Pipe output_;
  Process worker_;
  LineReader lines_;
};

}  // namespace sanity::daemon
