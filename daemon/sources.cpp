#include "daemon/sources.hpp"

#include <unistd.h>

#include <ctime>

#include "probes/devices/sysfs/rdma_ports.hpp"

namespace sanity::daemon {

KernelLogSource::KernelLogSource(const fs::path& sysroot)
    : log_(sysroot), reader_([this](std::int64_t, const KernelEvent& event) { events_.push_back(event); }) {}

News KernelLogSource::poll(const EventOverrides& overrides) {
  // A storm is caught up with in later polls.
  int left = 5000;
  log_.read([&](const KmsgRecord& record, bool /*after_gap*/) {
    if (record.from_kernel) reader_.read(record.sequence, record.message);
    return --left > 0;
  });
  reader_.flush();
  EventVerdict worst = EventVerdict::none;
  for (const KernelEvent& event : std::exchange(events_, {})) worst = std::max(worst, overridden(event, overrides));
  if (worst == EventVerdict::drain) return News::grave;
  return worst == EventVerdict::warn ? News::minor : News::none;
}

News PortSource::poll(const fs::path& sysroot, Clock::time_point now) {
  if (now < due_at_) return News::none;
  const std::clock_t start = std::clock();
  Lines active;
  for (const probes::RdmaPort& port : probes::active_rdma_ports(sysroot)) active.push_back(port.name);
  // Each read is a command to an adapter's firmware. All of them together get a share of 0.01% of a core.
  const auto spent = std::chrono::microseconds((std::clock() - start) * 1'000'000 / CLOCKS_PER_SEC);
  due_at_ = now + std::clamp<Clock::duration>(10'000 * spent, 1s, 30s);
  const auto before = std::exchange(active_, active);
  return before && *before != active ? News::grave : News::none;
}

NvmlSource::NvmlSource(const Launch& launch) : worker_(wired(launch)), lines_(std::move(output_.read_end), 256) {
  output_.write_end.close();
}

Launch NvmlSource::wired(Launch launch) const {
  launch.descriptors = {{STDOUT_FILENO, output_.write_end.get()}};
  return launch;
}

News NvmlSource::poll() {
  News news = News::none;
  for (const std::string& line : lines_.take()) news = std::max(news, line == "grave" ? News::grave : News::minor);
  return news;
}

}  // namespace sanity::daemon
