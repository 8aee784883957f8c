// The node's GPUs, as NVML lists them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/protocol/work.hpp"

namespace sanity::probes::nvml {

struct Card {
  std::string uuid;
  std::string bus_id;  // "0000:91:00.0"
  std::optional<unsigned> minor;
  std::string error;  // why the card cannot be read, if so
  bool lost = false;  // and that is the card's own fault
};

// The node's GPUs in the order of the PCI bus; one that cannot be read keeps its place. Throws without NVML.
std::vector<Card> list_cards();

// The UUIDs of a selection that is not `visible`. Throws if any of them is not there.
std::vector<std::string> resolve(const Selection& selection, const std::vector<Card>& cards);

// Whether the driver says that the GPU at this address has fallen off the bus or needs a reset.
bool is_lost(const std::string& bus_id);

std::string format_bus_id(unsigned domain, unsigned bus, unsigned device);

}  // namespace sanity::probes::nvml
