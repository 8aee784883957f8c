#include "probes/devices/cuda/placement.hpp"

#include <hwloc.h>
#include <hwloc/linux.h>

#include <memory>

#include "base/text.hpp"

namespace sanity::probes {
namespace {

using CpuSet = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;
using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

// Discovery reads files for every CPU and device of the node. Binding needs none of it, only the CPUs' numbers.
Topology flat_topology(int cpus) {
  hwloc_topology_t made = nullptr;
  if (hwloc_topology_init(&made) != 0) made = nullptr;
  Topology topology(made, hwloc_topology_destroy);
  if (topology &&
      (hwloc_topology_set_synthetic(made, ("pu:" + std::to_string(cpus)).c_str()) != 0 ||
       hwloc_topology_set_flags(made, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM) != 0 || hwloc_topology_load(made) != 0)) {
    topology.reset();
  }
  return topology;
}

}  // namespace

void move_near(const fs::path& sysroot, const std::string& bus_id) {
  const CpuSet near(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  const CpuSet allowed(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  const auto mask = sysroot / "sys/bus/pci/devices" / bus_id / "local_cpus";
  if (!near || !allowed || hwloc_linux_read_path_as_cpumask(mask.c_str(), near.get()) != 0) return;
  if (hwloc_bitmap_last(near.get()) < 0) return;

  const Topology topology = flat_topology(hwloc_bitmap_last(near.get()) + 1);
  if (!topology || hwloc_get_cpubind(topology.get(), allowed.get(), HWLOC_CPUBIND_THREAD) != 0) return;
  hwloc_bitmap_and(near.get(), near.get(), allowed.get());
  if (hwloc_bitmap_iszero(near.get()) != 0) return;
  // hwloc_set_cpubind would take a set that fills this topology for the whole machine.
  hwloc_linux_set_tid_cpubind(topology.get(), 0, near.get());
}

}  // namespace sanity::probes
