#include <algorithm>
#include <array>
#include <future>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "probes/checks/passive/gpu.hpp"
#include "probes/devices/nvml/bus.hpp"
#include "probes/devices/nvml/health.hpp"
#include "probes/devices/nvml/inventory.hpp"
#include "probes/devices/nvml/occupancy.hpp"
#include "probes/devices/nvml/ownership.hpp"
#include "probes/devices/nvml/process_table.hpp"

namespace sanity::probes {
namespace {

using nvml::GpuQueries;
using nvml::PendingQueries;

// NVML's view of the node: the GPUs that it can name, and its answers for those that it cannot.
struct Listing {
  Readings named;
  std::map<std::string, nvmlDevice_t> handles;  // by bus address
  std::vector<nvmlReturn_t> nameless;
};

std::string bus_id_of(const Reading& gpu) {
  return gpu.facts.contains("bus_id") ? gpu.facts.at("bus_id") : "";
}

Listing list_gpus(const Probe& probe, PendingQueries& pending, unsigned count) {
  Listing listing;
  for (unsigned index = 0; index < count; ++index) {
    Reading gpu{.subject = fmt::format("gpu{}", index)};
    probe.on_device_at_length("nvmlDeviceGetHandleByIndex on " + gpu.subject);
    nvmlDevice_t handle = nullptr;
    nvmlPciInfo_t pci{};
    nvmlReturn_t status = SANITY_NVML(nvmlDeviceGetHandleByIndex_v2, index, &handle);
    GpuQueries queries(pending, handle, gpu);
    if (status == NVML_SUCCESS) status = queries.attempt("nvmlDeviceGetPciInfo_v3", &pci);
    if (status != NVML_SUCCESS) {
      listing.nameless.push_back(status);
      continue;
    }
    gpu.facts["bus_id"] = nvml::format_bus_id(pci.domain, pci.bus, pci.device);
    queries.text("uuid", "nvmlDeviceGetUUID");
    if (unsigned minor = 0; queries.attempt("nvmlDeviceGetMinorNumber", &minor) == NVML_SUCCESS) {
      gpu.facts["minor"] = std::to_string(minor);
    }
    listing.handles[bus_id_of(gpu)] = handle;
    listing.named.push_back(std::move(gpu));
  }
  return listing;
}

// NVML counts along the bus, so its nameless answers belong, in order, to the addresses that it did not name.
Readings reconcile(const Probe& probe, const WorkOrder& order, const Listing& listing, Readings on_bus, Reading& node) {
  Readings gpus = listing.named;
  std::vector<nvmlReturn_t> nameless = listing.nameless;
  for (Reading& gpu : on_bus) {
    if (const auto named = std::ranges::find(gpus, bus_id_of(gpu), bus_id_of); named != gpus.end()) {
      named->numbers.merge(gpu.numbers);
      continue;
    }
    probe.on_device("the driver's record of the GPU at " + bus_id_of(gpu));
    read_driver_record(order.sysroot, gpu);
    if (!gpu.numbers.contains("off_bus") && is_withheld(order.sysroot, gpu)) {
      // It takes no position, as in Slurm and CUDA. Older drivers list it, and then refuse it.
      if (!gpu.numbers.contains("excluded")) ++node.numbers["withheld"];
      if (has_mig_instances(order.sysroot, gpu)) node.numbers["mig"] = 1;
      if (!nameless.empty() && nameless.front() == NVML_ERROR_NO_PERMISSION) nameless.erase(nameless.begin());
      continue;
    }
    if (nameless.empty()) {
      gpu.numbers["unlisted"] = 1;
    } else {
      nvml::note_status(gpu, nameless.front());
      nameless.erase(nameless.begin());
    }
    gpus.push_back(std::move(gpu));
  }
  std::ranges::sort(gpus, {}, bus_id_of);
  // With no address at all, NVML's own position is all there is to go by.
  for (const nvmlReturn_t status : nameless) {
    std::size_t position = 0;
    while (position < gpus.size() &&
           (gpus[position].subject.empty() || gpus[position].subject == fmt::format("gpu{}", position))) {
      ++position;
    }
    nvml::note_status(*gpus.emplace(gpus.begin() + static_cast<std::ptrdiff_t>(position)), status);
  }
  return gpus;
}

std::map<std::string, std::string> find_mig_parents(const Probe& probe, const Selection& selection) {
  std::map<std::string, std::string> parents;
  for (const std::string& id : selection.ids) {
    if (!id.starts_with("MIG-")) continue;
    probe.on_device("the search for " + id);
    nvmlDevice_t instance = nullptr;
    nvmlDevice_t parent = nullptr;
    std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE> uuid{};
    if (SANITY_NVML(nvmlDeviceGetHandleByUUID, id.c_str(), &instance) == NVML_SUCCESS &&
        SANITY_NVML(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, instance, &parent) == NVML_SUCCESS &&
        SANITY_NVML(nvmlDeviceGetUUID, parent, uuid.data(), static_cast<unsigned>(uuid.size())) == NVML_SUCCESS) {
      parents[id] = uuid.data();
    }
  }
  return parents;
}

void in_parallel(std::vector<GpuQueries>& all_queries, const std::function<void(GpuQueries&)>& ask) {
  std::vector<std::future<void>> running;
  running.reserve(all_queries.size());
  for (GpuQueries& queries : all_queries) running.push_back(std::async(std::launch::async, ask, std::ref(queries)));
  for (auto& done : running) done.get();
}

// Only the node's other GPUs can tell whether this one should have links, and whether Fabric Manager works.
bool needs_peers_links(const Reading& gpu) {
  using counters::number;
  constexpr std::int64_t completed = 3;
  const bool outside = number(gpu, "fabric_state") > 0 &&
                       (number(gpu, "fabric_state") != completed || number(gpu, "fabric_status") != 0);
  return number(gpu, "own") == 1 && (number(gpu, "nvlinks") == 0 || outside);
}

void query_all(Probe& probe, PendingQueries& pending, const Listing& listing, Readings& gpus) {
  std::vector<GpuQueries> all_queries;
  int own_position = 0;
  for (std::size_t position = 0; position < gpus.size(); ++position) {
    Reading& gpu = gpus[position];
    gpu.subject = fmt::format("gpu{}", position);
    const bool drilled = gpu.numbers["own"] == 1 && probe.take_drill("gpu-lost", own_position++);
    const auto handle = listing.handles.find(bus_id_of(gpu));
    if (handle != listing.handles.end()) all_queries.emplace_back(pending, handle->second, gpu, drilled);
  }
  std::vector<Occupants> occupants(gpus.size());
  in_parallel(all_queries, [&](GpuQueries& queries) {
    nvml::read_presence(queries);
    if (queries.reading.numbers["own"] == 0) return;
    nvml::read_health(queries);
    nvml::read_settings(queries);
    if (!probe.order().epilog) occupants[&queries.reading - gpus.data()] = nvml::read_occupancy(queries);
  });
  if (std::ranges::any_of(gpus, needs_peers_links)) {
    in_parallel(all_queries, [](GpuQueries& queries) {
      if (queries.reading.numbers["own"] == 0) nvml::read_links(queries);
    });
  }

  ProcessTable processes(probe.order().sysroot);
  for (std::size_t position = 0; position < gpus.size(); ++position) {
    if (occupants[position].empty()) continue;
    probe.on_host("the search for the processes on " + gpus[position].subject);
    processes.identify(occupants[position], counters::fact(gpus[position], "minor"));
    write_occupants(occupants[position], gpus[position]);
  }
}

}  // namespace

void ask_driver(Probe& probe, const WorkOrder& order, Reading& node, Readings& gpus) {
  probe.on_host("the loading of NVML");
  nvml::find_symbol("nvmlInit_v2");
  // Without persistence mode this starts every GPU, which takes half a minute for eight.
  probe.on_device_at_length("the start of NVML");
  const auto start = Clock::now();
  unsigned count = 0;
  if (const nvmlReturn_t status = SANITY_NVML(nvmlDeviceGetCount_v2, &count); status != NVML_SUCCESS) {
    nvml::note_status(node, status);
    return;
  }
  PendingQueries pending(probe);
  pending.expect_starts(true);
  const Listing listing = list_gpus(probe, pending, count);
  pending.expect_starts(false);
  node.numbers["start_ms"] = static_cast<std::int64_t>(1000 * seconds_since(start));
  gpus = reconcile(probe, order, listing, std::move(gpus), node);

  const Selection selection = spell_out(order.selection, gpus.size());
  const auto unmatched = mark_own(gpus, selection, find_mig_parents(probe, selection));
  if (!unmatched.empty()) node.facts["unmatched"] = join(unmatched);
  query_all(probe, pending, listing, gpus);
  probe.on_host("the search for Fabric Manager");
  if (lacks_fabric_manager(order.sysroot)) node.numbers["fabric_manager_absent"] = 1;

  probe.on_device("nvmlSystemGetDriverVersion");
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{};
  if (SANITY_NVML(nvmlSystemGetDriverVersion, version.data(), static_cast<unsigned>(version.size())) == NVML_SUCCESS) {
    for (Reading& gpu : gpus) gpu.facts["driver"] = version.data();
  }
}

}  // namespace sanity::probes
