#include "probes/devices/cuda/selection.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include <fmt/format.h>

#include "probes/devices/nvml/inventory.hpp"
#include "probes/devices/nvml/library.hpp"
#include "probes/workers/grace.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {
namespace {

std::string bus_id_of(const cudaDeviceProp& properties) {
  return nvml::format_bus_id(properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
}

std::string uuid_of(const cudaDeviceProp& properties) {
  std::string text = "GPU";
  for (int index = 0; const char byte : properties.uuid.bytes) {
    if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    ++index;
  }
  return text;
}

// Without persistence mode the driver first brings up every GPU, which takes 30 s for eight.
std::vector<nvml::Card> start_nvml(bool needed) {
  send(Progress{.phase = "the loading of NVML"});
  nvml::find_symbol("nvmlInit_v2");
  const WorkOrder no_order;
  const Probe of_worker(no_order, "", {});
  const Grace grace(of_worker, "the start of NVML", 30s);
  return needed || nvml::start() == NVML_SUCCESS ? nvml::list_cards() : std::vector<nvml::Card>();
}

std::vector<cudaDeviceProp> start_cuda() {
  send(Progress{.phase = "the start of CUDA", .on_device = true, .lengthy = true});
  int count = 0;
  require(cudaGetDeviceCount(&count), "the start of CUDA");
  if (count == 0) require(cudaErrorNoDevice, "the start of CUDA");
  std::vector<cudaDeviceProp> all(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    require(cudaGetDeviceProperties(&all[ordinal], ordinal), "the start of CUDA");
  }
  return all;
}

}  // namespace

std::vector<Gpu> select_gpus(const Selection& ordered, int gpus_per_device) {
  if (gpus_per_device > 1) allow_copies();
  Selection selection = ordered;
  std::ranges::transform(selection.ids, selection.ids.begin(), real_uuid);
  const bool named = selection.numbering != GpuNumbering::visible;
  const auto cards = start_nvml(named);
  const auto uuids = named ? nvml::resolve(selection, cards) : std::vector<std::string>();
  if (named) setenv("CUDA_VISIBLE_DEVICES", join(uuids, ",").c_str(), 1);

  const auto found = start_cuda();
  if (named && found.size() != uuids.size()) {
    throw std::runtime_error(fmt::format("CUDA shows {} of the {} selected GPUs", found.size(), uuids.size()));
  }
  std::vector<int> ordinals(found.size());
  std::iota(ordinals.begin(), ordinals.end(), 0);
  std::ranges::sort(ordinals, {}, [&](int ordinal) { return std::pair(bus_id_of(found[ordinal]), ordinal); });

  std::vector<Gpu> gpus;
  for (const int ordinal : ordinals) {
    const cudaDeviceProp& properties = found[ordinal];
    const auto card = std::ranges::find(cards, bus_id_of(properties), &nvml::Card::bus_id);
    const int position = static_cast<int>(gpus.size());
    const auto number = card != cards.end() ? (card - cards.begin()) * gpus_per_device : position;
    // MIG instances of one card share its address.
    const bool sibling = position > 0 && gpus.back().device().bus_id == bus_id_of(properties);
    for (int copy = 0; copy < gpus_per_device; ++copy) {
      Device device{DeviceKind::cuda, fmt::format("gpu{}", number + copy), properties.name, uuid_of(properties),
                    bus_id_of(properties)};
      if (sibling) device.label += fmt::format(".{}", position);
      if (gpus_per_device > 1) device.uuid = uuid_of_copy(device.uuid, copy);
      gpus.emplace_back(ordinal, position + copy, std::move(device), properties, gpus_per_device > 1);
    }
  }
  return gpus;
}

}  // namespace sanity::probes
