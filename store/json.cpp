// The JSON forms of records and reports; docs/reports.md describes them.
#include "core/protocol/json.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/model/record.hpp"
#include "report/job_report.hpp"
#include "store/node_memory.hpp"

namespace sanity {

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by argument-dependent lookup
SANITY_JSON_FIELDS(Record, format, job, restart, stage, node, time, seconds, gated, selection, measurements, findings,
                   fate, reason, notes, user, drained, spared, doubts, job_failed, repaired, resumed)
SANITY_JSON_FIELDS(Try, restart, outcome, reason, notes, finished, findings, measurements, afterwards, cause)
// NOLINTEND(misc-use-internal-linkage)

std::string encode(const Record& record) {
  return dump(record);
}

Record decode_record(std::string_view text) {
  const Json json = Json::parse(text);
  if (const int format = json.at("format"); format > record_format) {
    throw std::runtime_error(fmt::format("it has format {}, which needs a later release of sanity-check", format));
  }
  return json.get<Record>();
}

std::string encode(const Readings& readings) {
  return dump({{"format", 1}, {"readings", readings}});
}

Readings decode_readings(std::string_view text) {
  return Json::parse(text).at("readings").get<Readings>();
}

std::string to_json_text(const JobReport& report) {
  return dump(
      {{"schema", 1}, {"job", report.job}, {"state", report.state}, {"tries", report.tries}, {"notes", report.notes}},
      2);
}

std::string catalogue_as_json_text() {
  Json json = {{"schema", 1}};
  for (const Check& check : checks()) {
    json["checks"].push_back({{"name", check.name}, {"kind", check.kind}, {"description", check.description}});
  }
  for (const Preset& preset : presets()) json["presets"].push_back({{"name", preset.name}, {"checks", preset.checks}});
  for (const Parameter& parameter : parameters()) {
    json["parameters"].push_back({{"name", parameter.name},
                                  {"min", parameter.min},
                                  {"max", parameter.max},
                                  {"description", parameter.description}});
  }
  return dump(json, 2);
}

std::string to_json_text(const Measurements& measurements, const Findings& findings, double seconds) {
  return dump({{"schema", 1},
               {"verdict", overall(findings)},
               {"seconds", seconds},
               {"measurements", measurements},
               {"findings", findings}},
              2);
}

}  // namespace sanity
