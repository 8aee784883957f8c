// The files behind a node's summary: baselines, coverage and incidents. docs/history.md describes them.
#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include <fmt/core.h>

#include "store/node_json.hpp"
#include "store/stored_json.hpp"

namespace sanity::store {

SANITY_JSON_FIELDS(BaselineKey, device, check, workload, driver, limits)
SANITY_JSON_FIELDS(Baseline, series, runs, used_on_day, digest, digest_runs)
SANITY_JSON_FIELDS(PassedTest, check, kind, name, count, time, time_before)
SANITY_JSON_FIELDS(NodeIncident, kind, node, time, stage, job, restart, user, reason, checks, findings, measurements,
                   exposures, by, comment, remedy)

namespace {

constexpr int baselines_format = 1;
constexpr int coverage_format = 1;
constexpr int incident_format = 1;
constexpr std::string_view baselines_file = "baselines.json";
constexpr std::string_view coverage_file = "coverage.json";
constexpr int most_of_a_kind = 20;

bool is_incident(const fs::path& file) {
  return file.extension() == ".json" && std::isdigit(static_cast<unsigned char>(file.filename().c_str()[0])) != 0;
}

template <typename Learned>
Learned read_learned(const fs::path& file, int format, const char* key) {
  try {
    return read_stored(file, format).at(key).get<Learned>();
  } catch (const NewerFormat&) {
    throw;
  } catch (const std::system_error& error) {
    // Taken for none, they would be overwritten, and a device that has slowed would become its own baseline.
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return {};
  } catch (const std::exception&) {
    return {};
  }
}

}  // namespace

Baselines read_baselines(const fs::path& state_dir) {
  return read_learned<Baselines>(state_dir / baselines_file, baselines_format, "baselines");
}

void write_baselines(const fs::path& state_dir, const Baselines& baselines) {
  write_stored(state_dir / baselines_file, baselines_format, {{"baselines", baselines}});
}

PassedTests read_coverage(const fs::path& state_dir) {
  return read_learned<PassedTests>(state_dir / coverage_file, coverage_format, "devices");
}

void write_coverage(const fs::path& state_dir, const PassedTests& passed) {
  write_stored(state_dir / coverage_file, coverage_format, {{"devices", passed}});
}

fs::path node_folder(const fs::path& root, const std::string& node) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  if (node.empty() || node.size() > 253 || node.front() == '.' || !std::ranges::all_of(node, fits)) {
    throw InputError(fmt::format("'{}' is not the name of one node, which has only letters, digits, '-', '_' and '.'.",
                                 printable(node, 80)));
  }
  return root / "nodes" / node;
}

void file_incident(const fs::path& root, const NodeIncident& incident) {
  const std::string name = fmt::format("{}.{}.{}.{}.{}.json", incident.time, name_of(incident.kind),
                                       name_of(incident.stage), incident.job, incident.restart);
  write_stored(node_folder(root, incident.node) / name, incident_format, incident);
}

NodeIncidents read_incidents(const fs::path& folder, std::vector<std::string>& unreadable) {
  NodeIncidents incidents;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (!is_incident(entry->path())) continue;
    try {
      incidents.push_back(read_stored(entry->path(), incident_format).get<NodeIncident>());
    } catch (const std::exception& cause) {
      unreadable.push_back(entry->path().string() + ": " + printable(cause.what(), 200));
    }
  }
  if (error && error != std::errc::no_such_file_or_directory)
    unreadable.push_back(folder.string() + ": " + error.message());
  std::ranges::sort(incidents, {}, [](const NodeIncident& i) { return std::tuple(i.time, i.kind, i.job); });
  return incidents;
}

void prune_incidents(const fs::path& folder, const HistorySettings& settings, std::int64_t now) {
  std::error_code ignored;
  std::set<std::pair<std::int64_t, fs::path>, std::greater<>> newest_first;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (is_incident(entry.path())) {
      newest_first.emplace(std::strtoll(entry.path().filename().c_str(), nullptr, 10), entry.path());
    } else if (entry.path().stem().extension() == ".json" &&
               entry.last_write_time(ignored) + std::chrono::hours(1) < fs::file_time_type::clock::now()) {
      fs::remove(entry.path(), ignored);
    }
  }
  // Each kind has its own limit, since a user can cause any number of doubts.
  std::map<std::string, int> seen;
  for (const auto& [time, file] : newest_first) {
    const int count = ++seen[split(file.filename().string(), ".").at(1)];
    if (time < now - settings.keep.count() || count > std::max(most_of_a_kind, settings.offender_drains))
      fs::remove(file, ignored);
  }
}

}  // namespace sanity::store
