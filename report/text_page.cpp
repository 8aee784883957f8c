#include "report/text_page.hpp"

#include <ranges>

#include "base/dates.hpp"
#include "core/catalogue/catalogue.hpp"
#include "report/summary.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t most_evidence_lines = 5;
constexpr std::size_t most_jobs_of_a_drain = 5;

std::string stage_and_job(const store::NodeIncident& incident) {
  if (incident.job == 0) return std::string(name_of(incident.stage));
  return fmt::format("{} of job {}{}", name_of(incident.stage), incident.job,
                     incident.user.empty() ? "" : ", user " + incident.user);
}

std::string what_happened(const store::NodeIncident& incident) {
  using enum store::IncidentKind;
  const std::string_view kind = name_of(incident.kind);
  if (incident.kind == remedied)
    return fmt::format("remedied with a {}", incident.remedy == Remedy::gpu_reset ? "GPU reset" : "reboot");
  if (!incident.by.empty()) return fmt::format("{} by {}", kind, incident.by);
  return fmt::format("{} in the {}{}", kind, stage_and_job(incident),
                     incident.kind == observed ? ", and not drained" : "");
}

void write_evidence(TextPage& page, const store::NodeIncident& evidence) {
  const Findings& findings = evidence.findings;
  page.line("    evidence, from the {}:", stage_and_job(evidence));
  for (const Finding& finding : findings | std::views::take(most_evidence_lines))
    page.line("      {:<6} {}{}", name_of(finding.verdict), headline(finding), finding.drill.empty() ? "" : " (drill)");
  if (findings.size() > most_evidence_lines) page.line("      and {} more", findings.size() - most_evidence_lines);
  for (const std::string& line : how_to_reproduce(findings)) page.line("    {}", line);
  for (const Exposure& exposure : evidence.exposures) write_exposure(page, exposure, most_jobs_of_a_drain);
}

}  // namespace

std::string moment(std::int64_t time) {
  return format_date(time, "%Y-%m-%d %H:%M %Z");
}

std::string_view unit_of_check(const std::string& name) {
  const Check* check = look_up_check(name);
  return check ? check->figure.unit : "";
}

std::string describe_incident(const store::NodeIncident& incident) {
  std::string text = fmt::format("{}  {}", moment(incident.time), what_happened(incident));
  for (const std::string& words : {incident.reason, incident.comment}) {
    if (!words.empty()) text += ": " + words;
  }
  return text + (store::is_drill(incident) ? " (drill)" : "");
}

void write_exposure(TextPage& page, const Exposure& exposure, std::size_t most_jobs) {
  page.line("    {}{}", in_one_line(exposure), exposure.last_passed > 0 ? ", on " + moment(exposure.last_passed) : "");
  for (const ExposedJob& job : exposure.jobs | std::views::take(most_jobs))
    page.line("      job {}  {}  {}", job.job, job.user, moment(job.time));
  if (exposure.jobs.size() > most_jobs) {
    page.line("      and {} more; 'sanity-check history {}' lists them", exposure.jobs.size() - most_jobs,
              exposure.node);
  } else if (exposure.cut_short) {
    page.line("      The list is cut short; 'sacct --allusers --nodelist={}' has the earlier jobs.", exposure.node);
  }
}

void write_drain(TextPage& page, const Drained& drained) {
  page.line("  {}  since {}  {}", drained.node, moment(drained.since), drained.reason);
  if (drained.evidence) {
    write_evidence(page, *drained.evidence);
  } else if (drained.ours) {
    page.line("    evidence: none on file");
  }
  for (const store::NodeIncident& remedy : drained.remedies) page.line("    {}", describe_incident(remedy));
  page.line("    next: {}", drained.next.text);
}

void write_flag(TextPage& page, const Flag& flag) {
  const std::string device = flag.device.empty() ? "" : " " + flag.device;
  const std::string when = flag.evidence ? ", last on " + moment(flag.evidence->time) : "";
  page.line("  {}{}  {}: {}{}", flag.node, device, name_of(flag.kind), flag.summary, when);
  // A doubt's summary is all of its evidence.
  if (flag.evidence && flag.kind != FlagKind::doubt) write_evidence(page, *flag.evidence);
  if (!flag.next.text.empty()) page.line("    next: {}", flag.next.text);
}

void write_device(TextPage& page, const store::DeviceProfile& device) {
  page.line("  {}  {}  {}  last seen {}{}", device.label, device.fact("model"), device.id, moment(device.last_seen),
            device.replaced ? ", since replaced" : "");
  for (const auto& [counter, weeks] : device.weekly_rises) {
    std::vector<std::string> counts;
    for (const std::int64_t count : weeks) counts.push_back(std::to_string(count));
    page.line("    {} by week, the latest first: {}", counter, join(counts));
  }
}

}  // namespace sanity::report
