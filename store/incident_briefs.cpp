#include "store/incident_briefs.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cctype>

#include "base/descriptor.hpp"
#include "store/node_json.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {
namespace {

constexpr int known_incident_format = 1;

// Keys are stored in the order of the alphabet, so all that is wanted comes before the measurements.
NodeIncident read_up_to_measurements(const fs::path& file) {
  constexpr std::string_view rest = R"(,"measurements":[)";
  Descriptor source(checked(open(file.c_str(), O_RDONLY | O_CLOEXEC), "cannot open it"));
  std::string text;
  while (source.get() >= 0 && text.find(rest) == std::string::npos) read_some(source, text);
  const Json start = Json::parse(text.substr(0, text.find(rest)) + "}", nullptr, false);
  const bool enough = start.contains("findings") && start.contains("kind") && start.contains("format") &&
                      start.at("format") == known_incident_format;
  return (enough ? start : read_stored(file, known_incident_format)).get<NodeIncident>();
}

}  // namespace

NodeIncidents read_incident_briefs(const fs::path& folder, std::int64_t from, std::vector<std::string>& unreadable) {
  std::vector<std::pair<std::int64_t, fs::path>> files;
  std::int64_t last_taken_out = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.ends_with(".json") || std::isdigit(static_cast<unsigned char>(name.front())) == 0) continue;
    const std::int64_t time = std::strtoll(name.c_str(), nullptr, 10);
    const auto kind = find_name<IncidentKind>(split(name, ".").at(1));
    if (kind != IncidentKind::doubted) files.emplace_back(time, entry->path());
    if (time < from && (kind == IncidentKind::drained || kind == IncidentKind::crashed))
      last_taken_out = std::max(last_taken_out, time);
  }
  if (error) unreadable.push_back(folder.string() + ": " + error.message());

  // A crash may follow the drain that began the outage.
  constexpr std::int64_t lead_seconds = 7 * seconds_per_day;
  const std::int64_t oldest = last_taken_out > 0 ? last_taken_out - lead_seconds : from;
  NodeIncidents incidents;
  for (const auto& [time, file] : files) {
    if (time < oldest) continue;
    try {
      incidents.push_back(read_up_to_measurements(file));
      incidents.back().time = time;
      incidents.back().node = folder.filename();
    } catch (const std::exception& cause) {
      // A writer may have pruned it since it was listed.
      if (std::error_code ignored; fs::exists(file, ignored))
        unreadable.push_back(file.string() + ": " + printable(cause.what(), 200));
    }
  }
  std::ranges::sort(incidents, {}, [](const NodeIncident& one) { return std::tuple(one.time, one.kind, one.job); });
  return incidents;
}

}  // namespace sanity::store
