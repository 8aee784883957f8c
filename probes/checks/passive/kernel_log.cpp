#include "probes/checks/passive/checks.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "base/system_files.hpp"
#include "core/judge/kernel_log/event_reader.hpp"
#include "core/judge/kernel_log/record.hpp"
#include "core/judge/kernel_log/sighting.hpp"
#include "probes/checks/passive/kernel_lines.hpp"
#include "probes/devices/sysfs/kernel_log.hpp"
#include "probes/devices/sysfs/pci_tree.hpp"

namespace sanity::probes {
namespace {

// For each verdict and source apart, so that no storm of lesser events can crowd out a fatal one.
constexpr int max_sightings = 32;
// More than the largest ring holds. It ends a look at a log that is written as fast as it is read.
constexpr std::int64_t max_records = 2'000'000;

// Gathers the events of one look.
class EventCounts {
 public:
  EventCounts(const WorkOrder& order, LogState& state) : order_(order), state_(state) {}

  void add(std::int64_t sequence, const KernelEvent& event, bool drill) {
    const EventVerdict verdict = overridden(event, order_.site.event_overrides);
    if (verdict == EventVerdict::none || (verdict == EventVerdict::app && !order_.epilog)) return;
    const auto same = std::ranges::find_if(state_.sightings, [&](const Sighting& seen) {
      return seen.address == place_of(event) && seen.code == event.code && seen.follows == event.follows &&
             seen.verdict == event.meaning.verdict && seen.drill == drill;
    });
    if (same != state_.sightings.end()) {
      ++same->count;
      same->last = sequence;
      same->remedy = std::max(same->remedy, event.meaning.remedy);
      same->in_mig_instance |= event.in_mig_instance;
      return;
    }
    Sighting sighting = first_sighting(event, sequence, drill);
    if (++kinds_[{verdict, sighting.source}] > max_sightings) {
      ++state_.omitted;
    } else {
      state_.sightings.push_back(std::move(sighting));
    }
  }

  // Listed on first use, which a healthy look never comes to.
  const std::vector<PciDevice>& devices() {
    if (!devices_) devices_ = devices_that_jobs_use(order_.sysroot);
    return *devices_;
  }

 private:
  static const std::string& place_of(const KernelEvent& event) {
    return event.address.empty() ? event.adapter : event.address;
  }

  Sighting first_sighting(const KernelEvent& event, std::int64_t sequence, bool drill) {
    Sighting sighting{.code = event.code,
                      .follows = event.follows,
                      .address = place_of(event),
                      .summary = std::string(event.meaning.summary),
                      .next_step = std::string(event.meaning.next_step),
                      .verdict = event.meaning.verdict,
                      .source = event.source,
                      .role = event.meaning.role,
                      .ends_job = event.meaning.ends_job,
                      .in_mig_instance = event.in_mig_instance,
                      .drill = drill,
                      .count = 1,
                      .first = sequence,
                      .last = sequence,
                      .remedy = event.meaning.remedy};
    if (event.source == EventSource::pcie) {
      place_on_bus(sighting, event.port);
    } else if (event.code == "rminit" && is_display_adapter(event.address)) {
      sighting.source = EventSource::pcie;
    } else if (event.source == EventSource::gpu && !event.address.empty()) {
      sighting.gpus.emplace_back(slot_of(event.address));
    }
    return sighting;
  }

  // Many GPUs for jobs are of the VGA class too, but not on a node that has 3D controllers.
  bool is_display_adapter(const std::string& address) {
    const auto is_of_class = [](const fs::path& device, const char* type) {
      return first_line(device / "class").starts_with(type);
    };
    return is_of_class(fs::path(order_.sysroot) / "sys/bus/pci/devices" / address, "0x0300") &&
           std::ranges::any_of(devices(), [&](const PciDevice& device) { return is_of_class(device.path, "0x0302"); });
  }

  // A bridge with both GPUs and an adapter below it counts as the adapter, on which more jobs depend.
  void place_on_bus(Sighting& sighting, const std::string& port) {
    for (const PciDevice& device : devices()) {
      if (!device.is_at_or_below(sighting.address) && (port.empty() || !device.is_at_or_below(port))) continue;
      if (device.kind == EventSource::gpu) sighting.gpus.emplace_back(slot_of(device.address));
      if (sighting.source == EventSource::pcie || device.kind != EventSource::gpu) sighting.source = device.kind;
    }
  }

  const WorkOrder& order_;
  LogState& state_;
  std::map<std::pair<EventVerdict, EventSource>, int> kinds_;
  std::optional<std::vector<PciDevice>> devices_;
};

// The GPU at this position among those under test, or an address of none on a node that has no GPUs.
std::string drill_victim(const WorkOrder& order, int position, const std::vector<PciDevice>& devices) {
  const Selection& selection = order.selection;
  std::size_t index = position;
  if (selection.numbering == GpuNumbering::minor && index < selection.ids.size()) {
    for (const fs::path& gpu : entries_of(fs::path(order.sysroot) / "proc/driver/nvidia/gpus")) {
      if (values_in(gpu / "information")["Device Minor"] == selection.ids[index])
        return std::string(slot_of(gpu.filename().string()));
    }
  }
  if (selection.numbering == GpuNumbering::pci_order && index < selection.ids.size()) {
    index = std::stoul(selection.ids[index]);
  }
  for (const PciDevice& device : devices) {
    if (device.kind == EventSource::gpu && index-- == 0) return std::string(slot_of(device.address));
  }
  return "0000:00:00";
}

void run_drills(Probe& probe, const WorkOrder& order, std::int64_t sequence, EventCounts& counts) {
  for (const Drill& drill : order.drills) {
    if (drill.kind != "gpu-lost") continue;
    probe.take_drill(drill.kind, drill.device);
    const std::string message = fmt::format("NVRM: Xid (PCI:{}): 79, GPU has fallen off the bus.",
                                            drill_victim(order, drill.device, counts.devices()));
    counts.add(sequence, classify(message).value(), true);
  }
}

}  // namespace

void check_kernel_log(Probe& probe, const WorkOrder& order) {
  probe.on_host("the kernel log");
  LogState state{.boot_id = boot_id(order.sysroot)};
  const LogState last = log_state_in(order.remembered, state.boot_id);
  const LogState prolog = log_state_in(order.at_prolog, state.boot_id);
  const bool since_prolog = order.epilog && prolog.known && prolog.error.empty();
  const std::int64_t start = since_prolog ? std::min(last.next, prolog.next) : last.next;
  state.next = last.next;

  EventCounts counts(order, state);
  EventReader reader([&](std::int64_t sequence, const KernelEvent& event) {
    if (sequence >= start) counts.add(sequence, event, false);
  });
  const auto take = [&](const KmsgRecord& record, bool after_gap) {
    if (record.from_kernel && record.sequence >= start - EventReader::context) {
      reader.read(record.sequence, record.message);
    }
    if (record.sequence < state.next) return true;
    if (after_gap) state.overwritten += record.sequence - state.next;
    state.next = record.sequence + 1;
    if (++state.records % 65536 == 0) probe.on_host("the kernel log");
    return state.records < max_records;
  };
  try {
    KernelLog(order.sysroot).read(take);
  } catch (const std::system_error& error) {
    state.error = error.code().message();
  }
  reader.flush();

  // The drill's record takes the next number without using it up, so that it hides no real one.
  run_drills(probe, order, state.next, counts);
  if (probe.result.drill.empty() && std::ranges::any_of(last.sightings, &Sighting::drill)) {
    probe.result.drill = "gpu-lost";
  }
  probe.result.readings = as_readings(state);
  quote_kernel_lines(probe, order);
  probe.verified();
}

}  // namespace sanity::probes
