// The report of `nodes`, for people.
#include <algorithm>

#include "report/text_page.hpp"

namespace sanity::report {
namespace {

void write_slow_gpu(TextPage& page, const SlowGpu& gpu) {
  const store::Speed& speed = gpu.speed;
  page.line("  {} {}  {} {}, {:.1f}% below the median of {} for {}{}; {}{}", gpu.node, gpu.label,
            format_figure(speed.value), unit_of_check(speed.series.check), 100 * (1 - speed.value / gpu.fleet_median),
            format_figure(gpu.fleet_median), gpu.model,
            speed.baseline > 0 ? "; baseline " + format_figure(speed.baseline) : "",
            gpu.failed ? "failed" : "no failure is open", gpu.drill ? " (drill)" : "");
}

void write_return(TextPage& page, const store::NodeIncident& incident) {
  page.line("  {}  {}", incident.node, describe_incident(incident));
}

}  // namespace

std::string to_text(const FleetReport& report) {
  std::vector<Drained> ours;
  std::vector<Drained> theirs;
  for (const Drained& drained : report.drained) (drained.ours ? ours : theirs).push_back(drained);
  TextPage page;
  page.line("{} node{}: {} drained by sanity-check, {} out of service for other reasons", report.node_count,
            report.node_count == 1 ? "" : "s", ours.size(), theirs.size());
  page.section("Drained by sanity-check", ours, write_drain);
  if (!ours.empty()) page.line("  'resume' keeps --note TEXT, such as a ticket's number, in the node's history.");
  page.section("Out of service for other reasons", theirs, write_drain);
  page.section("Suspects", report.suspects, write_flag);
  page.section("Checks that keep coming out inconclusive", report.inconclusive, write_flag);
  page.section("Slowest GPUs in gemm", report.slowest, write_slow_gpu);
  page.section("Returned to service in the last week", report.returned, write_return);
  return page.close(report.notes);
}

}  // namespace sanity::report
