// The reports of `nodes` and `history`, for people.
#include <algorithm>
#include <ctime>
#include <ranges>

#include <fmt/core.h>

#include "core/catalogue/catalogue.hpp"
#include "report/fleet.hpp"
#include "report/summary.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t most_evidence_lines = 5;
constexpr std::size_t most_jobs_of_a_drain = 5;

class Page {
 public:
  template <typename... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    text_.append(printable(fmt::format(format, std::forward<Values>(values)...), 1000)).append("\n");
  }

  // A heading with nothing under it is left out.
  void section(std::string_view heading, const auto& items, auto write) {
    if (!items.empty()) text_.append("\n").append(heading).append("\n");
    for (const auto& item : items) write(*this, item);
  }

  std::string close(const std::vector<std::string>& notes) {
    section("Missing", notes, [](Page& page, const std::string& note) { page.line("  {}", note); });
    return std::move(text_);
  }

 private:
  std::string text_;
};

std::string stamp(std::time_t time, const char* format = "%Y-%m-%d %H:%M %Z") {
  std::tm local{};
  std::array<char, 64> text{};
  if (localtime_r(&time, &local) == nullptr || std::strftime(text.data(), text.size(), format, &local) == 0) return "?";
  return text.data();
}

// A later release may have written of a check that this one lacks.
std::string_view unit_of(const std::string& name) {
  const Check* check = look_up_check(name);
  return check ? check->figure.unit : "";
}

std::string context(const store::NodeIncident& incident) {
  if (incident.job == 0) return std::string(name_of(incident.stage));
  return fmt::format("{} of job {}{}", name_of(incident.stage), incident.job,
                     incident.user.empty() ? "" : ", user " + incident.user);
}

void write_exposure(Page& page, const Exposure& exposure, std::size_t most_jobs) {
  page.line("    {}{}", in_one_line(exposure), exposure.last_passed > 0 ? ", on " + stamp(exposure.last_passed) : "");
  for (const ExposedJob& job : exposure.jobs | std::views::take(most_jobs))
    page.line("      job {}  {}  {}", job.job, job.user, stamp(job.time));
  if (exposure.jobs.size() > most_jobs) {
    page.line("      and {} more; 'sanity-check history {}' lists them", exposure.jobs.size() - most_jobs,
              exposure.node);
  } else if (exposure.cut_short) {
    page.line("      The list is cut short; 'sacct --allusers --nodelist={}' has the earlier jobs.", exposure.node);
  }
}

void write_drain(Page& page, const Drained& drained) {
  page.line("  {}  since {}  {}", drained.node, stamp(drained.since), drained.reason);
  if (drained.evidence) {
    const Findings& findings = drained.evidence->findings;
    page.line("    evidence, from the {}:", context(*drained.evidence));
    for (std::size_t index = 0; index < std::min(findings.size(), most_evidence_lines); ++index) {
      const Finding& finding = findings[index];
      page.line("      {:<6} {}{}", name_of(finding.verdict), headline(finding),
                finding.drill.empty() ? "" : " (drill)");
    }
    if (findings.size() > most_evidence_lines) page.line("      and {} more", findings.size() - most_evidence_lines);
    for (const std::string& line : how_to_reproduce(findings)) page.line("    {}", line);
    for (const Exposure& exposure : drained.evidence->exposures) write_exposure(page, exposure, most_jobs_of_a_drain);
  } else if (drained.ours) {
    page.line("    evidence: none on file");
  }
  page.line("    next: {}", drained.next_step);
}

void write_flag(Page& page, const Flag& flag) {
  page.line("  {}{}  {}: {}", flag.node, flag.device.empty() ? "" : " " + flag.device, name_of(flag.kind),
            flag.summary);
}

void write_slow_gpu(Page& page, const SlowGpu& gpu) {
  const store::Speed& speed = gpu.speed;
  page.line("  {} {}  {} {}, {:.1f}% below the median of {} for {}{}", gpu.node, gpu.label, format_figure(speed.value),
            unit_of(speed.series.check), 100 * (1 - speed.value / gpu.fleet_median), format_figure(gpu.fleet_median),
            gpu.model, speed.baseline > 0 ? "; baseline " + format_figure(speed.baseline) : "");
}

void write_incident(Page& page, const store::NodeIncident& incident) {
  const bool drill = !incident.findings.empty() && !incident.findings.front().drill.empty();
  page.line("  {}  {} in the {}{}{}", stamp(incident.time), name_of(incident.kind), context(incident),
            incident.reason.empty() ? "" : ": " + incident.reason, drill ? " (drill)" : "");
  for (const std::string& line : how_to_reproduce(incident.findings)) page.line("  {}", line);
}

void write_incident_and_jobs(Page& page, const store::NodeIncident& incident) {
  write_incident(page, incident);
  for (const Exposure& exposure : incident.exposures) write_exposure(page, exposure, exposure.jobs.size());
}

// The checks and gemm's types by name, since they rotate; of the rest only how many.
void write_coverage(Page& page, const std::vector<store::PassedTest>& tests) {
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
  page.line("    passes, the last on {}: {}", stamp(latest), join(counts[TestKind::check]));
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

void write_entry(Page& page, const store::Entry& entry) {
  page.line("  {}  {}{}: {}{}{}", stamp(entry.time), entry.kind, entry.subject.empty() ? "" : " " + entry.subject,
            entry.text, entry.job == 0 ? "" : fmt::format(" (job {})", entry.job),
            entry.count > 1 ? fmt::format(", {} times that day", entry.count) : "");
}

void write_device(Page& page, const store::DeviceProfile& device) {
  page.line("  {}  {}  {}  last seen {}{}", device.label, device.fact("model"), device.id, stamp(device.last_seen),
            device.replaced ? ", since replaced" : "");
  for (const auto& [counter, weeks] : device.weekly_rises) {
    std::vector<std::string> counts;
    for (const std::int64_t count : weeks) counts.push_back(std::to_string(count));
    page.line("    {} by week, the latest first: {}", counter, join(counts));
  }
}

void write_curve(Page& page, const store::Curve& curve) {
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
  page.line("      from {}: {} {}", stamp(curve.means.front().first, "%Y-%m-%d"), join(means, " "),
            unit_of(series.check));
}

void write_for_vendor(Page& page, const store::DeviceProfile& device) {
  constexpr auto rows = std::to_array<std::pair<const char*, std::string_view>>({{"model", "Model"},
                                                                                 {"serial", "Serial number"},
                                                                                 {"bus_id", "Slot"},
                                                                                 {"vbios", "VBIOS"},
                                                                                 {"inforom", "InfoROM"},
                                                                                 {"gsp_firmware", "GSP firmware"},
                                                                                 {"driver", "Driver"}});
  const std::string reason = rma_reason(device);
  write_device(page, device);
  if (device.label == "cpu") return;
  if (!reason.empty()) page.line("    RMA candidate: {}", reason);
  for (const auto& [key, title] : rows)
    page.line("    {:<24} {}", title, device.facts.contains(key) ? device.fact(key) : "not reported");
  for (const auto& [counter, value] : device.counters) page.line("    {:<24} {}", counter, value);
}

}  // namespace

std::string to_text(const FleetReport& report) {
  std::vector<Drained> ours;
  std::vector<Drained> theirs;
  for (const Drained& drained : report.drained) (drained.ours ? ours : theirs).push_back(drained);
  Page page;
  page.line("{} node{}: {} drained by sanity-check, {} out of service for other reasons", report.node_count,
            report.node_count == 1 ? "" : "s", ours.size(), theirs.size());
  page.section("Drained by sanity-check", ours, write_drain);
  page.section("Out of service for other reasons", theirs, write_drain);
  page.section("Suspects", report.suspects, write_flag);
  page.section("Checks that keep coming out inconclusive", report.inconclusive, write_flag);
  page.section("Slowest GPUs in gemm", report.slowest, write_slow_gpu);
  return page.close(report.notes);
}

std::string to_text(const NodeReport& report) {
  Page page;
  page.line("{}: {}; {}", report.node, report.state == "unknown" ? "its state in Slurm is unknown" : report.state,
            report.profile.time == 0 ? "it has published no history" : "history as of " + stamp(report.profile.time));
  if (report.drained) write_drain(page, *report.drained);
  page.section("Flags", report.flags, write_flag);
  page.section("Devices", report.profile.devices, [&](Page& same, const store::DeviceProfile& device) {
    write_device(same, device);
    if (const auto& coverage = report.timeline.coverage; coverage.contains(device.id))
      write_coverage(same, coverage.at(device.id));
    for (const store::Curve& curve : report.timeline.curves) {
      if (curve.series.device == device.id) write_curve(same, curve);
    }
  });
  page.section("Incidents", report.incidents, write_incident_and_jobs);
  page.section("The latest wrong result that drained nothing", report.exposures,
               [](Page& same, const Exposure& exposure) { write_exposure(same, exposure, exposure.jobs.size()); });
  page.section("Findings, the latest first", report.timeline.findings, write_entry);
  return page.close(report.notes);
}

std::string to_rma_text(const NodeReport& report) {
  Page page;
  page.line("{}: hardware and its errors{}", report.node,
            report.profile.devices.empty() ? "; no device is on file" : "");
  page.section("Devices", report.profile.devices, write_for_vendor);
  page.section("Incidents", report.incidents, write_incident);
  page.section("Kernel log, the latest first", report.timeline.kernel_log, write_entry);
  return page.close(report.notes);
}

}  // namespace sanity::report
