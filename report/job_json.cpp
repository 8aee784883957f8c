// The JSON forms of the reports of `report`, `list` and `run`; docs/reports.md describes them.
#include "core/catalogue/catalogue.hpp"
#include "core/protocol/json.hpp"
#include "report/job_report.hpp"

namespace sanity::report {

SANITY_JSON_FIELDS(Try, restart, outcome, reason, notes, finished, findings, measurements, afterwards, cause, dropped)

std::string to_json_text(const JobReport& report) {
  return dump_report({{"job", report.job}, {"state", report.state}, {"tries", report.tries}, {"notes", report.notes}});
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
