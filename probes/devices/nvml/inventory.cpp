#include "probes/devices/nvml/inventory.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "probes/devices/nvml/library.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes::nvml {
namespace {

bool means_lost(nvmlReturn_t status) {
  return status == NVML_ERROR_GPU_IS_LOST || status == NVML_ERROR_RESET_REQUIRED;
}

Card read_card(unsigned index) {
  nvmlDevice_t handle = nullptr;
  nvmlPciInfo_t pci{};
  std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE> uuid{};
  nvmlReturn_t status = SANITY_NVML(nvmlDeviceGetHandleByIndex_v2, index, &handle);
  if (status == NVML_SUCCESS) status = SANITY_NVML(nvmlDeviceGetPciInfo_v3, handle, &pci);
  if (status == NVML_SUCCESS) {
    status = SANITY_NVML(nvmlDeviceGetUUID, handle, uuid.data(), static_cast<unsigned>(uuid.size()));
  }
  if (status != NVML_SUCCESS) {
    return {.error = describe(status), .lost = means_lost(status)};
  }
  Card card{.uuid = uuid.data(), .bus_id = format_bus_id(pci.domain, pci.bus, pci.device)};
  if (unsigned minor = 0; SANITY_NVML(nvmlDeviceGetMinorNumber, handle, &minor) == NVML_SUCCESS) card.minor = minor;
  return card;
}

bool is_named(const Card& card, std::size_t position, GpuNumbering numbering, const std::string& id) {
  if (id.starts_with("GPU-")) return id == card.uuid;
  if (numbering == GpuNumbering::pci_order) return id == std::to_string(position);
  if (numbering == GpuNumbering::minor) return card.minor && id == std::to_string(*card.minor);
  return id == card.uuid;
}

std::string resolve_one(GpuNumbering numbering, const std::string& id, const std::vector<Card>& cards) {
  // Only CUDA need know a MIG instance by name.
  if (id.starts_with("MIG-")) return id;
  for (std::size_t position = 0; position < cards.size(); ++position) {
    const Card& card = cards[position];
    if (!is_named(card, position, numbering, id)) continue;
    if (card.error.empty()) return card.uuid;
    throw ProbeFailure(card.lost ? Outcome::device_error : Outcome::checker_error,
                       fmt::format("gpu{}: {}", position, card.error));
  }
  // A lost card has no minor number or UUID to be known by.
  const auto lost = std::ranges::find_if(cards, &Card::lost);
  if (lost != cards.end() && numbering != GpuNumbering::pci_order) {
    throw ProbeFailure(Outcome::device_error, fmt::format("gpu{}: {}", lost - cards.begin(), lost->error));
  }
  throw std::runtime_error(fmt::format("no GPU has {} {} among the node's {}", name_of(numbering), id, cards.size()));
}

}  // namespace

std::vector<Card> list_cards() {
  unsigned count = 0;
  if (const nvmlReturn_t status = SANITY_NVML(nvmlDeviceGetCount_v2, &count); status != NVML_SUCCESS) {
    throw std::runtime_error("NVML: " + describe(status));
  }
  std::vector<Card> cards;
  cards.reserve(count);
  for (unsigned index = 0; index < count; ++index) cards.push_back(read_card(index));
  // NVML's own order is the bus's in practice, and is all there is to go by when a card has no address.
  if (std::ranges::all_of(cards, [](const Card& card) { return card.error.empty(); })) {
    std::ranges::sort(cards, {}, &Card::bus_id);
  }
  return cards;
}

std::vector<std::string> resolve(const Selection& selection, const std::vector<Card>& cards) {
  if (selection.ids.empty()) throw std::runtime_error("the selection names no GPU");
  std::vector<std::string> uuids;
  for (const std::string& id : selection.ids) {
    std::string uuid = resolve_one(selection.numbering, id, cards);
    // CUDA shows no device at all if one is listed twice.
    if (std::ranges::count(uuids, uuid) == 0) uuids.push_back(std::move(uuid));
  }
  return uuids;
}

bool is_lost(const std::string& bus_id) {
  nvmlDevice_t handle = nullptr;
  nvmlReturn_t status = SANITY_NVML(nvmlDeviceGetHandleByPciBusId_v2, bus_id.c_str(), &handle);
  // A handle may be cached; a clock has to be read from the GPU.
  unsigned mhz = 0;
  if (status == NVML_SUCCESS) status = SANITY_NVML(nvmlDeviceGetClockInfo, handle, NVML_CLOCK_SM, &mhz);
  return means_lost(status);
}

std::string format_bus_id(unsigned domain, unsigned bus, unsigned device) {
  return fmt::format("{:04x}:{:02x}:{:02x}.0", domain, bus, device);
}

}  // namespace sanity::probes::nvml
