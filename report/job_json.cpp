// The JSON forms of the reports of `report`, `list` and `run`; docs/reports.md describes them.
#include "core/catalogue/catalogue.hpp"
#include "core/protocol/json.hpp"
#include "report/array_report.hpp"
#include "report/job_report.hpp"

namespace sanity::report {
namespace {

Json verdict_json(const JobVerdict& verdict, bool job_failed) {
  if (verdict.cause == JobCause::none) return nullptr;
  Json json = verdict;
  json["headline"] = headline_of(verdict, job_failed);
  return json;
}

Json try_json(const Try& attempt) {
  return {{"restart", attempt.restart},
          {"outcome", attempt.outcome},
          {"reason", attempt.reason},
          {"notes", attempt.notes},
          {"finished", attempt.finished},
          {"findings", attempt.findings},
          {"measurements", attempt.measurements},
          {"afterwards", attempt.afterwards},
          {"cause", attempt.cause},
          {"dropped", attempt.dropped},
          {"job_failed", attempt.job_failed},
          {"verdict", verdict_json(attempt.verdict, attempt.job_failed)},
          {"postmortem_findings", attempt.postmortem_findings},
          {"postmortem_measurements", attempt.postmortem_measurements}};
}

Json task_json(const Task& task) {
  return {{"task", task.index},
          {"job", task.job == 0 ? Json() : Json(task.job)},
          {"state", task.state},
          {"job_failed", task.job_failed},
          {"verdict", verdict_json(task.verdict, task.job_failed)},
          {"reason", task.reason},
          {"restart", task.restart},
          {"notes", task.notes}};
}

}  // namespace

std::string to_json_text(const JobReport& report, const std::vector<Task>& tasks) {
  Json json = {{"job", report.job},
               {"state", report.state},
               {"job_failed", report.job_failed},
               {"verdict", verdict_json(report.verdict, report.job_failed)},
               {"tries", Json::array()},
               {"tasks", Json::array()},
               {"notes", report.notes}};
  for (const Try& attempt : report.tries) json["tries"].push_back(try_json(attempt));
  for (const Task& task : tasks) json["tasks"].push_back(task_json(task));
  return dump_report(std::move(json));
}

std::string catalogue_as_json_text() {
  Json json;
  for (const Check& check : checks()) {
    json["checks"].push_back({{"name", check.name}, {"kind", check.kind}, {"description", check.description}});
  }
  json["drills"] = drills();
  for (const Preset& preset : presets()) json["presets"].push_back({{"name", preset.name}, {"checks", preset.checks}});
  for (const Parameter& parameter : parameters()) {
    json["parameters"].push_back({{"name", parameter.name},
                                  {"min", parameter.min},
                                  {"max", parameter.max},
                                  {"description", parameter.description}});
  }
  return dump_report(json);
}

std::string to_json_text(const Measurements& measurements, const Findings& findings, double seconds) {
  return dump_report(
      {{"verdict", overall(findings)}, {"seconds", seconds}, {"measurements", measurements}, {"findings", findings}});
}

}  // namespace sanity::report
