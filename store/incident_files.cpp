// A node's incidents as files. Their names say enough to choose which to read and which to keep.
#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "store/node_json.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {

SANITY_JSON_FIELDS(NodeIncident, kind, node, time, stage, job, restart, user, reason, checks, findings, measurements,
                   exposures, by, comment, remedy)

namespace {

constexpr int incident_format = 1;
// Of the kinds that a user or a sweep can cause any number of.
constexpr int most_repeats = 20;
// Of any kind. It is more than one a day for the longest history.
constexpr int most_of_a_kind = 4000;

// TIME.KIND.STAGE.JOB.RESTART[.CHECKS].json
struct IncidentFile {
  fs::path path;
  std::int64_t time = 0;
  std::optional<IncidentKind> kind;  // unset for that of a later release
  std::string checks;                // only `observed` and `cleared` have them in their names

  bool is(IncidentKind other) const { return kind == other; }
};

bool is_incident(const fs::path& file) {
  return file.extension() == ".json" && std::isdigit(static_cast<unsigned char>(file.filename().c_str()[0])) != 0;
}

IncidentFile parse_incident_name(const fs::path& path) {
  IncidentFile file{path, std::strtoll(path.filename().c_str(), nullptr, 10)};
  const auto parts = split(path.filename().string(), ".");
  file.kind = find_name<IncidentKind>(parts.at(1));
  if (parts.size() == 7) file.checks = parts[5];
  return file;
}

std::string file_name_of(const NodeIncident& incident) {
  Names checks;
  if (incident.kind == IncidentKind::observed || incident.kind == IncidentKind::cleared) checks = incident.checks;
  std::erase_if(checks, [](const std::string& check) { return look_up_check(check) == nullptr; });
  return fmt::format("{}.{}.{}.{}.{}{}{:.160}.json", incident.time, name_of(incident.kind), name_of(incident.stage),
                     incident.job, incident.restart, checks.empty() ? "" : ".", join(checks, "+"));
}

// The newest first. Other files go to `others`.
std::vector<IncidentFile> list_incidents(const fs::path& folder, std::vector<std::string>& unreadable,
                                         std::vector<fs::path>* others = nullptr) {
  std::vector<IncidentFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (is_incident(entry->path())) {
      files.push_back(parse_incident_name(entry->path()));
    } else if (others != nullptr) {
      others->push_back(entry->path());
    }
  }
  if (error && error != std::errc::no_such_file_or_directory)
    unreadable.push_back(folder.string() + ": " + error.message());
  std::ranges::sort(files, std::greater(),
                    [](const IncidentFile& file) { return std::tie(file.time, file.kind, file.path.native()); });
  return files;
}

NodeIncidents read_listed(const std::vector<IncidentFile>& files, std::vector<std::string>& unreadable) {
  NodeIncidents incidents;
  for (const IncidentFile& file : files) {
    try {
      incidents.push_back(read_stored(file.path, incident_format).get<NodeIncident>());
    } catch (const std::exception& cause) {
      // A writer may have pruned it since it was listed.
      if (std::error_code error; fs::exists(file.path, error) || error)
        unreadable.push_back(file.path.string() + ": " + printable(cause.what(), 200));
    }
  }
  std::ranges::sort(incidents, {}, [](const NodeIncident& i) { return std::tuple(i.time, i.kind, i.job); });
  return incidents;
}

bool comes_in_floods(const IncidentFile& file) {
  using enum IncidentKind;
  return file.is(doubted) || file.is(observed) || file.is(spared) || file.is(cleared);
}

// What outlasts a flood: of the same checks, each day's first observation, and the latest clearance.
std::set<fs::path> landmarks_among(const std::vector<IncidentFile>& newest_first) {
  std::map<std::pair<std::int64_t, std::string>, fs::path> observations;
  std::map<std::string, fs::path> clearances;
  for (const IncidentFile& file : newest_first) {
    if (file.is(IncidentKind::observed)) observations[{file.time / seconds_per_day, file.checks}] = file.path;
    if (file.is(IncidentKind::cleared)) clearances.emplace(file.checks, file.path);
  }
  std::set<fs::path> landmarks;
  for (const auto& [day, path] : observations) landmarks.insert(path);
  for (const auto& [checks, path] : clearances) landmarks.insert(path);
  return landmarks;
}

}  // namespace

void file_incident(const fs::path& root, const NodeIncident& incident) {
  write_stored(node_folder(root, incident.node) / file_name_of(incident), incident_format, incident);
}

NodeIncidents read_incidents(const fs::path& folder, std::vector<std::string>& unreadable) {
  return read_listed(list_incidents(folder, unreadable), unreadable);
}

NodeIncidents read_current_incidents(const fs::path& folder, std::int64_t from, std::vector<std::string>& unreadable) {
  std::vector<IncidentFile> wanted;
  std::set<std::pair<std::optional<IncidentKind>, std::string>> seen;
  std::int64_t resumed_at = 0;
  for (const IncidentFile& file : list_incidents(folder, unreadable)) {
    if (file.is(IncidentKind::resumed)) resumed_at = std::max(resumed_at, file.time);
    const bool repeat = !file.checks.empty() && !seen.emplace(file.kind, file.checks).second;
    const bool of_open_drain =
        file.time > resumed_at &&
        (file.is(IncidentKind::drained) || file.is(IncidentKind::remedied) || file.is(IncidentKind::repaired));
    if (of_open_drain || (file.time >= from && !repeat)) wanted.push_back(file);
  }
  return read_listed(wanted, unreadable);
}

void prune_incidents(const fs::path& folder, const HistorySettings& settings, std::int64_t now) {
  std::error_code ignored;
  std::vector<std::string> unreadable;
  std::vector<fs::path> others;
  const auto files = list_incidents(folder, unreadable, &others);
  for (const fs::path& file : others) {
    if (file.stem().extension() == ".json" &&
        fs::last_write_time(file, ignored) + std::chrono::hours(1) < fs::file_time_type::clock::now())
      fs::remove(file, ignored);
  }
  const auto landmarks = landmarks_among(files);
  // Each kind has its own limit, so that no flood of doubts pushes out a drain.
  std::map<std::optional<IncidentKind>, int> kept;
  for (const IncidentFile& file : files) {
    const int most = comes_in_floods(file) && !landmarks.contains(file.path) ? most_repeats : most_of_a_kind;
    if (file.time < now - settings.keep.count() || kept[file.kind] >= most) {
      fs::remove(file.path, ignored);
    } else {
      ++kept[file.kind];
    }
  }
}

}  // namespace sanity::store
