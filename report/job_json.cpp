// The JSON forms of the reports of `report`, `list` and `run`; docs/reference/json.md describes them.
#include "core/catalogue/catalogue.hpp"
#include "core/config/request.hpp"
#include "core/judge/kernel_log/meanings.hpp"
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

Json check_json(const Check& check) {
  const SpeedRule& rule = check.figure.speed;
  const bool by_device = check.scope != Scope::pairs && check.scope != Scope::owner && !check.figure.key.empty();
  const Json speed = {{"tolerance", rule.tolerance},
                      {"over_site", rule.over_site ? Json(*rule.over_site) : Json()},
                      {"drains", rule.drains}};
  return {{"name", check.name},
          {"kind", check.kind},
          {"description", check.description},
          {"stage", check.scope == Scope::node ? "prolog" : "gate"},
          {"figure", check.figure.key},
          {"speed", by_device ? speed : Json()}};
}

Json kernel_messages_json() {
  Json json = Json::array();
  const auto add = [&](std::string_view code, const Meaning& meaning) {
    json.push_back(
        {{"code", code}, {"verdict", meaning.verdict}, {"summary", meaning.summary}, {"remedy", meaning.remedy}});
  };
  // No message has the number 0, so it stands for all that the tables lack.
  const auto add_numbered = [&](const std::string& prefix, int end, const auto& meaning_of) {
    const Meaning unlisted = meaning_of(0, "");
    for (int number = 1; number < end; ++number) {
      const Meaning meaning = meaning_of(number, "");
      if (meaning.summary != unlisted.summary) add(prefix + std::to_string(number), meaning);
    }
  };
  add_numbered("xid", 1000, meaning_of_xid);
  add_numbered("sxid", 100'000, meaning_of_sxid);
  for (const auto table : {gpu_phrases(), nvswitch_phrases(), pcie_phrases(), mlx5_phrases(), efa_phrases()}) {
    for (const Phrase& phrase : table) add(phrase.code, phrase.meaning);
  }
  return json;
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
  for (const Check& check : checks()) json["checks"].push_back(check_json(check));
  json["drills"] = drills();
  json["kernel_messages"] = kernel_messages_json();
  for (const Option& option : options()) {
    json["options"].push_back({{"name", option.name}, {"argument", option.argument}, {"description", option.usage}});
  }
  for (const Preset& preset : presets()) json["presets"].push_back({{"name", preset.name}, {"checks", preset.checks}});
  for (const Parameter& parameter : parameters()) {
    json["parameters"].push_back({{"name", parameter.name},
                                  {"min", parameter.min},
                                  {"max", parameter.max},
                                  {"is_size", parameter.is_size},
                                  {"description", parameter.description}});
  }
  return dump_report(json);
}

std::string to_json_text(const Measurements& measurements, const Findings& findings, double seconds) {
  return dump_report(
      {{"verdict", overall(findings)}, {"seconds", seconds}, {"measurements", measurements}, {"findings", findings}});
}

}  // namespace sanity::report
