// Text is let into a ticket only where its kind shows that the checks, the driver or the kernel wrote all of it.
#include "report/ticket.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/judge/kernel_log/sighting.hpp"
#include "core/judge/rules/counters.hpp"
#include "core/model/process_names.hpp"

namespace sanity::report {
namespace {

constexpr const char* withheld_detail = "(details left out)";

bool is_of_host_memory(const Reading& reading) {
  const std::string kind = counters::fact(reading, "kind");
  return kind == "controller" || kind == "pages";
}

// Any other may quote a process and its owner, a path, or what a site's script or a job's owner said.
bool is_about_hardware(const Finding& finding, const Measurements& measurements) {
  const Check* check = look_up_check(finding.check);
  if (check == nullptr || check->scope == Scope::owner || finding.by_user || finding.measured_by == MeasuredBy::user ||
      finding.verdict == Verdict::inconclusive || finding.reason == Reason::not_ready ||
      finding.reason == Reason::checker_error)
    return false;
  if (finding.check == "host") {
    const Reading* reading = host_reading_of(finding, measurements);
    return reading != nullptr && is_of_host_memory(*reading);
  }
  // A process on a GPU may only warn.
  return finding.check != "gpu" || is_failure(finding.verdict);
}

void strip_readings(Measurement& measurement) {
  const std::string& check = measurement.check;
  if (check == "host") std::erase_if(measurement.readings, std::not_fn(is_of_host_memory));
  for (Reading& reading : measurement.readings) {
    const auto is_of_process = [](const auto& entry) { return entry.first.starts_with("process."); };
    std::erase_if(reading.numbers, is_of_process);
    std::erase_if(reading.facts, is_of_process);
    const bool of_device = check == "host" || check == "fabric" || check == "kernel-log" ||
                           (check == "gpu" && reading.facts.contains("bus_id"));
    if (!of_device) reading.facts.clear();
    for (auto& [key, value] : reading.facts) value = without_process_names(value);
  }
}

Measurements stripped(Measurements measurements) {
  std::erase_if(measurements, [](const Measurement& measurement) {
    const Check* check = look_up_check(measurement.check);
    return check == nullptr || check->scope == Scope::owner;
  });
  for (Measurement& measurement : measurements) {
    strip_readings(measurement);
    // The findings say the same.
    measurement.symptoms.clear();
    measurement.detail.clear();
  }
  return measurements;
}

store::NodeIncident for_vendor(const store::NodeIncident& incident) {
  store::NodeIncident clean{.kind = incident.kind,
                            .node = incident.node,
                            .time = incident.time,
                            .stage = incident.stage,
                            .job = incident.job,
                            .restart = incident.restart,
                            .checks = incident.checks,
                            .findings = incident.findings,
                            .measurements = stripped(incident.measurements),
                            .remedy = incident.remedy};
  for (Finding& finding : clean.findings) {
    if (is_about_hardware(finding, incident.measurements)) continue;
    finding.detail = withheld_detail;
    finding.place.clear();
  }
  if (!clean.findings.empty()) clean.reason = headline(clean.findings.front());
  if (incident.kind == store::IncidentKind::cleared) clean.reason = incident.reason;
  return clean;
}

// With only those of its findings that the vendor is to answer for.
std::optional<store::NodeIncident> latest_fault(const store::NodeIncidents& incidents) {
  using enum store::IncidentKind;
  for (const store::NodeIncident& incident : std::views::reverse(incidents)) {
    if (incident.kind == repaired) break;
    if (incident.kind == doubted) continue;
    store::NodeIncident fault = incident;
    std::erase_if(fault.findings, [&](const Finding& finding) {
      return !is_failure(finding.verdict) || finding.node != fault.node || !finding.drill.empty() ||
             !is_about_hardware(finding, fault.measurements);
    });
    if (!fault.findings.empty()) return for_vendor(fault);
  }
  return std::nullopt;
}

Lines commands_for(const store::NodeIncident& fault) {
  Lines commands;
  for (const Finding& finding : fault.findings) {
    const Scope scope = find_check(finding.check).scope;
    std::string command = command_to_reproduce(finding);
    if (command.empty()) command = "sanity-check run --checks " + finding.check;
    // `run` stays on one node. A retest finds partners, and takes the seed from the history.
    if (scope == Scope::pairs || scope == Scope::singly_and_pairs)
      command = fmt::format("sanity-check retest --checks {} {}", finding.check, fault.node);
    if (std::ranges::count(commands, command) == 0) commands.push_back(std::move(command));
  }
  return commands;
}

// /dev/kmsg writes the line ends within a message as \x0a.
void add_kernel_lines(const std::string& text, Lines& lines) {
  std::string clean = without_process_names(text);
  for (std::size_t at = clean.find("\\x0a"); at != std::string::npos; at = clean.find("\\x0a"))
    clean.replace(at, 4, "\n");
  for (std::string& line : split(clean, "\n")) {
    if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
  }
}

KernelQuote quote_of(const store::Entry& entry, const store::NodeIncidents& incidents) {
  KernelQuote quote{entry};
  quote.entry.text = without_process_names(entry.text);
  for (const store::NodeIncident& incident : incidents) {
    if (incident.time / store::seconds_per_day != entry.time / store::seconds_per_day) continue;
    for (const Measurement& measurement : incident.measurements) {
      for (const Reading& reading : measurement.check == "kernel-log" ? measurement.readings : Readings()) {
        if (counters::fact(reading, "code") == entry.kind && counters::fact(reading, "address") == entry.subject)
          add_kernel_lines(counters::fact(reading, "lines"), quote.lines);
      }
    }
  }
  return quote;
}

}  // namespace

VendorTicket make_ticket(const NodeReport& report, store::Server server, std::int64_t now) {
  VendorTicket ticket{.node = report.node,
                      .time = now,
                      .server = std::move(server),
                      .devices = report.profile.devices,
                      .fault = latest_fault(report.incidents)};
  std::ranges::transform(report.incidents, std::back_inserter(ticket.incidents), for_vendor);
  if (ticket.fault) ticket.commands = commands_for(*ticket.fault);
  for (const store::Entry& entry : report.timeline.kernel_log)
    ticket.kernel_log.push_back(quote_of(entry, report.incidents));
  // The notes themselves have the site's paths.
  if (!report.notes.empty()) ticket.notes = {"Some of what the site has on file could not be read."};
  return ticket;
}

}  // namespace sanity::report
