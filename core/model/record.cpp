#include "core/model/record.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "core/protocol/json.hpp"

namespace sanity::inline core {

constexpr const char* json_key(const Record& /*value*/, const char* field) {  // NOLINT(*-internal-linkage)
  const std::string_view name = field;
  if (name == "action") return "fate";
  return name == "suspects" ? "doubts" : field;
}
SANITY_JSON_FIELDS(Record, format, job, restart, stage, node, time, seconds, gated, selection, measurements, findings,
                   action, reason, notes, user, drained, spared, suspects, job_failed, repaired, resumed, dropped,
                   verdict, crashed, array, task, exposures, would_drain, would_do, by, comment, remedy)

std::string note_on(std::string_view what, const std::vector<std::string>& nodes) {
  return fmt::format("{}: {}.", what, printable(join(nodes), 200));
}

std::string encode(const Record& record) {
  return dump(record);
}

Record decode_record(std::string_view text) {
  const Json json = Json::parse(text);
  if (const int format = json.at("format"); format > record_format) {
    throw std::runtime_error(fmt::format("it has format {}, which needs a later release of sanity-check", format));
  }
  auto record = json.get<Record>();
  // Release 0.1.0 had no key for this.
  for (Finding& finding : record.findings) {
    if (record.stage == Stage::gate) finding.measured_by = MeasuredBy::user;
  }
  return record;
}

}  // namespace sanity::inline core
