#include <algorithm>

#include <fmt/format.h>

#include "core/judge/assess.hpp"

namespace sanity::inline core {
namespace {

// Without a switch, some healthy pairs have half the links of others.
constexpr double least_share = 0.4;

double gb_per_s(const Reading& copy, const std::string& key) {
  const auto found = copy.numbers.find(key);
  return found == copy.numbers.end() ? 0 : static_cast<double>(found->second) / 1e3;
}

// What both ends have shown that they can do. A GPU that is slow with every peer is judged by its own figure.
double reference(const Reading& copy) {
  return std::max(gb_per_s(copy, "back_mb_per_s"),
                  std::min(gb_per_s(copy, "sender_best_mb_per_s"), gb_per_s(copy, "receiver_best_mb_per_s")));
}

double share(const Reading& copy) {
  return reference(copy) > 0 ? gb_per_s(copy, "mb_per_s") / reference(copy) : 1;
}

}  // namespace

Assessment assess_nvlink(const Measurement& measurement, const RuleContext& /*context*/) {
  const auto worst = std::ranges::min_element(measurement.readings, {}, share);
  if (worst == measurement.readings.end() || share(*worst) >= least_share) return {};
  return {.symptoms = {{.device = measurement.device.label,
                        .verdict = Verdict::warn,
                        .summary = fmt::format("slow link {}, {:.0f} GB/s, others {:.0f}", worst->subject,
                                               gb_per_s(*worst, "mb_per_s"), reference(*worst)),
                        .reason = Reason::slow_link}}};
}

}  // namespace sanity::inline core
