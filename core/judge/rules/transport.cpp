#include <algorithm>

#include "core/judge/assess.hpp"

namespace sanity::inline core {

Assessment assess_transport(const Measurement& measurement, const RuleContext& /*context*/) {
  const auto reading = std::ranges::find(measurement.readings, "transport", &Reading::subject);
  if (measurement.transport != Transport::tcp || reading == measurement.readings.end()) return {};
  const auto ports = reading->numbers.find("active_rdma_ports");
  if (ports == reading->numbers.end() || ports->second == 0) return {};
  return {
      .symptoms = {
          {.verdict = Verdict::warn,
           .summary =
               "NCCL fell back to TCP on a node with active RDMA ports; check libibverbs, NCCL_NET and NCCL_IB_HCA"}}};
}

}  // namespace sanity::inline core
