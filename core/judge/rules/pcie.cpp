#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "core/catalogue/gpu_models.hpp"
#include "core/judge/assess.hpp"

namespace sanity::inline core {
namespace {

// Zero where it is not known.
struct PcieLink {
  std::int64_t generation = 0;
  std::int64_t width = 0;

  bool known() const { return generation > 0 && width > 0; }
  bool below(const PcieLink& other) const { return generation < other.generation || width < other.width; }
  double gb_per_s() const { return pcie_gb_per_s(generation, width); }
  std::string text() const {
    return std::string(
        trim((generation > 0 ? fmt::format("Gen{}", generation) : "") + (width > 0 ? fmt::format(" x{}", width) : "")));
  }
};

PcieLink link_in(const Reading& reading, const std::string& prefix) {
  const auto number = [&](const char* key) {
    const auto found = reading.numbers.find(prefix + key);
    return found == reading.numbers.end() ? 0 : found->second;
  };
  return {number("generation"), number("width")};
}

}  // namespace

Assessment assess_pcie(const Measurement& measurement, const RuleContext& context) {
  if (measurement.readings.empty()) return {};
  const Reading& reading = measurement.readings.front();
  const PcieLink link = link_in(reading, "");
  const auto rate = measurement.figures.find("gb_per_s");
  // Copies that outran the link show that it was read while idle, or that a hypervisor made it up.
  if (!link.known() || (rate != measurement.figures.end() && rate->second > link.gb_per_s())) return {};

  Assessment assessment{.summary = link.text()};
  const auto report = [&](bool certain, const std::string& reference) {
    // A clock setting can hold the GPU in a power state with a slower link.
    const bool drains = certain && !measurement.shared && measurement.limits.empty();
    assessment.symptoms.push_back({.device = measurement.device.label,
                                   .verdict = drains ? Verdict::fault : Verdict::warn,
                                   .summary = fmt::format("link {} under load, {}", link.text(), reference)});
  };

  const PcieLink expected{context.site.expect.pcie_generation, context.site.expect.pcie_width};
  if (link.below(expected)) {
    report(true, "expected " + expected.text());
    return assessment;
  }

  PcieLink possible = link_in(reading, "max_");
  const PcieLink slot = link_in(reading, "slot_");
  const bool slot_known = slot.known() && !slot.below(link);
  if (slot_known) possible = {std::min(possible.generation, slot.generation), std::min(possible.width, slot.width)};
  // What the site expects, and gets, is how the node was built.
  if (expected.generation > 0) possible.generation = link.generation;
  if (expected.width > 0) possible.width = link.width;
  if (possible.known() && link.below(possible)) {
    // Risers and firmware settings halve some healthy links, but seldom take more.
    report(slot_known && link.gb_per_s() < 0.3 * possible.gb_per_s(),
           (slot_known ? "GPU and slot can do " : "the GPU can do ") + possible.text());
  }
  return assessment;
}

}  // namespace sanity::inline core
