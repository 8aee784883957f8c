// What the jobs' records of a period say, reduced to what `rollout` needs.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/judge/speed_limits.hpp"
#include "core/model/record.hpp"
#include "report/fleet.hpp"

namespace sanity::report {

// A run is one stage's: a check of eight GPUs is one, and so is a collective of many nodes.
struct CheckRuns {
  std::int64_t runs = 0;
  std::int64_t inconclusive = 0;
  std::int64_t settled_by_root = 0;  // of those, the gates whose repeat by root came to a verdict
  std::int64_t false_alarms = 0;     // the gate failed, and root's repeat passed
  std::set<std::string> alarmed_users;
  std::set<std::string> nodes;
  std::set<std::string> inconclusive_on;
  std::map<std::string, std::int64_t> why_inconclusive;
};

// Figures that can be compared with each other.
struct FigureSeries {
  std::string check;
  std::string model;     // empty for a collective
  std::string workload;  // of a collective: its transport, and how many nodes took part
  std::string limits;
  DeviceKind kind = DeviceKind::cpu;
  double floor = 0;  // these four are the site's settings of today; see SpeedLimits
  double tolerance = 0;
  double leeway = 0;
  bool drains = true;
  double default_tolerance = 0;  // with nothing configured
  bool own_floor = false;        // these two: a node group sets it, so a drop-in would not change it
  bool own_tolerance = false;

  auto operator<=>(const FigureSeries&) const = default;
};

struct DeviceFigures {
  std::vector<double> runs;
  bool drill = false;
};

// By node and label. For a collective, each try of a job stands in the place of a device.
using SeriesFigures = std::map<std::pair<std::string, std::string>, DeviceFigures>;

struct Observations {
  std::int64_t jobs = 0;
  std::int64_t jobs_read = 0;         // fewer if there were too many, and then `failures` alone is complete
  std::vector<double> seconds_added;  // to each try, before its script
  double node_seconds_added = 0;
  std::map<std::string, CheckRuns> checks;
  std::map<FigureSeries, SeriesFigures> figures;
  std::vector<Record> failures;  // root's, without their measurements and the findings that passed
  std::set<std::string> gpu_models;
  std::vector<std::string> notes;
};

// These take the records of one job, and one record of root's that has a failure.
void observe_job(Observations& seen, const std::vector<Record>& records, const Thresholds& thresholds);
void observe_failure(Observations& seen, Record record);

bool says_nothing_of_actions(const Record& record);

// Of more records than this, whole jobs are drawn by lot.
constexpr std::size_t most_records_read = 20'000;

// Reads shared_dir. A GPU that no job's record has measured gets the latest figure in its node's history.
Observations read_observations(const Config& config, const Fleet& fleet, std::int64_t since,
                               std::size_t most_records = most_records_read);

}  // namespace sanity::report
