#include <fmt/format.h>

#include "probes/checks/loopback/loopback.hpp"
#include "probes/devices/nvml/bus.hpp"
#include "probes/devices/nvml/ownership.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

Readings marked_gpus(const WorkOrder& order) {
  Readings gpus = gpus_on_bus(order.sysroot);
  if (gpus.empty()) return gpus;
  if (order.selection.mapping != GpuMapping::exact) throw std::runtime_error("not run: " + order.selection.why_inexact);
  for (Reading& gpu : gpus) read_driver_record(order.sysroot, gpu);
  // CUDA counts only the GPUs that it may open.
  const auto others = std::ranges::stable_partition(gpus, [&](const Reading& gpu) {
    return order.selection.numbering != GpuNumbering::visible || !is_gpu(order.selection.kind) ||
           !is_withheld(order.sysroot, gpu);
  });
  mark_own(gpus, spell_out(order.selection, gpus.size() - others.size()), {});
  for (Reading& gpu : others) gpu.numbers["own"] = 0;
  return gpus;
}

}  // namespace

std::vector<Rail> rails_to_loop(const WorkOrder& order) {
  const auto skip = [](const char* why) { return ProbeFailure(Outcome::not_applicable, why); };
  if (rdma_ports(order.sysroot).empty()) {
    throw skip(slingshot_adapters(order.sysroot).empty() ? "this node has no RDMA device" : "Slingshot has no verbs");
  }
  std::vector<std::string> own;
  std::vector<PciPlace> others;
  for (const Reading& gpu : marked_gpus(order)) {
    if (gpu.numbers.at("own") == 1) {
      own.push_back(gpu.facts.at("bus_id"));
    } else {
      others.push_back(place_of(order.sysroot, gpu.facts.at("bus_id")));
    }
  }
  if (own.empty() && !others.empty()) throw skip("the job has no whole GPU, and the rails serve other jobs");

  std::vector<Rail> rails = find_rails(order.sysroot, own, order.rails);
  if (rails.empty()) throw skip("no RDMA port is active");
  std::erase_if(rails, [](const Rail& rail) { return !rail.port.is_infiniband_or_roce(); });
  if (rails.empty()) throw skip("EFA has no reliable connections");
  for (Rail& rail : rails) {
    rail.shared = rail.shared ||
                  std::ranges::any_of(others, [&](const PciPlace& gpu) { return share_a_switch(gpu, rail.place); });
  }
  return rails;
}

Device describe_rail(const Rail& rail) {
  const std::string chip = printable(first_line(rail.port.adapter / "hca_type"), 40);
  return {.label = rail.port.name,
          .model = std::string(trim(fmt::format("{} {} at {:g} Gb/s", chip, rail.link_layer, rail.gbps))),
          .uuid = rail.port.guid(),
          .bus_id = rail.place.address};
}

}  // namespace sanity::probes
