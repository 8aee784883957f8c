// The report of `history`, for people.
#include <algorithm>

#include "base/dates.hpp"
#include "report/summary.hpp"
#include "report/text_page.hpp"

namespace sanity::report {
namespace {

void write_incident_and_jobs(TextPage& page, const store::NodeIncident& incident) {
  page.line("  {}", describe_incident(incident));
  for (const std::string& line : how_to_reproduce(incident.findings)) page.line("  {}", line);
  for (const Exposure& exposure : incident.exposures) write_exposure(page, exposure, exposure.jobs.size());
}

// The checks and gemm's types by name, since they rotate; of the rest only how many.
void write_coverage(TextPage& page, const std::vector<store::PassedTest>& tests) {
  using store::TestKind;
  std::map<TestKind, Names> counts;
  std::map<TestKind, std::set<std::string>> kinds;
  std::int64_t latest = 0;
  for (const store::PassedTest& test : tests) {
    latest = std::max(latest, test.time);
    kinds[test.kind].insert(test.name);
    if (test.kind == TestKind::check || test.check == "gemm")
      counts[test.kind].push_back(fmt::format("{} {}", test.name.empty() ? test.check : test.name, test.count));
  }
  page.line("    passes, the last on {}: {}", moment(latest), join(counts[TestKind::check]));
  if (counts.contains(TestKind::type)) page.line("      gemm by type: {}", join(counts[TestKind::type]));
  constexpr auto nouns = std::to_array<std::pair<TestKind, std::string_view>>({{TestKind::shape, "shape"},
                                                                               {TestKind::algorithm, "algorithm"},
                                                                               {TestKind::values, "value pattern"},
                                                                               {TestKind::instruction, "instruction"}});
  Names others;
  for (const auto& [kind, noun] : nouns) {
    if (kinds.contains(kind)) others.push_back(counted(kinds.at(kind).size(), noun));
  }
  if (!others.empty()) page.line("      with {}", join(others));
}

void write_entry(TextPage& page, const store::Entry& entry) {
  page.line("  {}  {}{}: {}{}{}", moment(entry.time), entry.kind, entry.subject.empty() ? "" : " " + entry.subject,
            entry.text, entry.job == 0 ? "" : fmt::format(" (job {})", entry.job),
            entry.count > 1 ? fmt::format(", {} times that day", entry.count) : "");
}

void write_curve(TextPage& page, const store::Curve& curve) {
  const store::BaselineKey& series = curve.series;
  std::vector<std::string> conditions = {
      series.workload, series.driver.empty() ? "" : "driver " + series.driver, series.limits,
      curve.baseline > 0 ? "baseline " + format_figure(curve.baseline) : "no baseline yet"};
  std::erase(conditions, "");
  std::vector<std::string> means;
  means.reserve(curve.means.size());
  for (const auto& [time, mean] : curve.means) means.push_back(format_figure(mean));
  if (means.empty()) return;
  page.line("    {} ({})", series.check, join(conditions, "; "));
  page.line("      from {}: {} {}", format_date(curve.means.front().first, "%Y-%m-%d"), join(means, " "),
            unit_of_check(series.check));
}

// Its incident is among those below, with the whole list of jobs.
void write_flag_briefly(TextPage& page, Flag flag) {
  if (flag.evidence) flag.evidence->exposures.clear();
  write_flag(page, flag);
}

}  // namespace

std::string to_text(const NodeReport& report) {
  TextPage page;
  page.line("{}: {}; {}", report.node, report.state == "unknown" ? "its state in Slurm is unknown" : report.state,
            report.profile.time == 0 ? "it has published no history" : "history as of " + moment(report.profile.time));
  if (report.drained) write_drain(page, *report.drained);
  if (report.ended_drain != 0)
    page.line("  Its drain of {} is over: it was resumed without sanity-check, and untested.",
              moment(report.ended_drain));
  page.section("Flags", report.flags, write_flag_briefly);
  page.section("Devices", report.profile.devices, [&](TextPage& same, const store::DeviceProfile& device) {
    write_device(same, device);
    if (const auto& coverage = report.timeline.coverage; coverage.contains(device.id))
      write_coverage(same, coverage.at(device.id));
    for (const store::Curve& curve : report.timeline.curves) {
      if (curve.series.device == device.id) write_curve(same, curve);
    }
  });
  page.section("Incidents", report.incidents, write_incident_and_jobs);
  page.section("The latest wrong result that drained nothing", report.exposures,
               [](TextPage& same, const Exposure& exposure) { write_exposure(same, exposure, exposure.jobs.size()); });
  page.section("Findings, the latest first", report.timeline.findings, write_entry);
  return page.close(report.notes);
}

}  // namespace sanity::report
