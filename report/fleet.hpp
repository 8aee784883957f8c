// What Slurm and shared_dir know of the nodes, put together.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/policy/brake.hpp"
#include "report/flags.hpp"
#include "report/next_step.hpp"

namespace sanity::report {

struct NodeFiles {
  store::Profile profile;
  store::NodeIncidents incidents;
  Exposures exposures;  // read only for the nodes that a query names
};

struct Fleet {
  std::optional<NodeStates> states;  // unset if Slurm did not answer
  bool has_files = false;            // shared_dir is set and could be read
  std::map<std::string, NodeFiles> files;
  std::vector<std::string> notes;  // what is missing or could not be read

  // Empty for a node that has none.
  const NodeFiles& files_of(const std::string& node) const;
};

// Which incidents to read; by default, all. Every node's profile is read, since nodes are compared with each other.
struct FleetQuery {
  std::set<std::string> nodes;                // if there are any, only theirs
  std::optional<std::int64_t> current_since;  // see store::read_current_incidents
};

// Leaves out the files of nodes that Slurm no longer has, save those that the query names.
Fleet read_fleet(const Config& config, std::optional<NodeStates> states, const FleetQuery& query = {});

struct Drained {
  std::string node;
  bool ours = false;
  std::string reason;
  std::int64_t since = 0;
  bool drill = false;
  std::optional<store::NodeIncident> evidence;
  store::NodeIncidents remedies;  // that were carried out since
  NextStep next;
};

// Nothing if the node is in service, whatever its incidents say.
std::optional<Drained> find_drain(const Fleet& fleet, const std::string& node, const Flags& flags);
// The jobs of the nodes whose profiles are that recent.
FleetJobs jobs_of(const Fleet& fleet, std::int64_t from);

struct SlowGpu {
  std::string node;
  std::string label;
  std::string model;
  store::Speed speed;
  double fleet_median = 0;  // of like devices
  bool failed = false;      // this figure failed the check, and the node has not been cleared of it
  bool drill = false;
};

// The ten furthest behind their like in `gemm`, of these nodes or else of all. None that is only as slow as healthy
// ones.
std::vector<SlowGpu> slowest_gpus(const Fleet& fleet, const std::set<std::string>& nodes, const Thresholds& thresholds,
                                  std::int64_t from);

struct FleetReport {
  std::size_t node_count = 0;
  std::vector<Drained> drained;
  Flags suspects;
  Flags inconclusive;
  std::vector<SlowGpu> slowest;
  store::NodeIncidents returned;  // each node's latest resume or repair of the last week, the latest first
  std::vector<std::string> notes;
};

struct NodeReport {
  std::string node;
  std::string state;  // "in service", "out of service", or "unknown" without Slurm
  std::optional<Drained> drained;
  std::int64_t ended_drain = 0;  // the time of a drain that Slurm says is over, though no resume is on file
  Flags flags;
  store::Profile profile;
  store::Timeline timeline;
  store::NodeIncidents incidents;
  Exposures exposures;  // that no incident has
  std::vector<std::string> notes;
};

// The time from which make_fleet_report needs the incidents.
std::int64_t current_since(const Config& config, std::int64_t now);
// Of these nodes, or else of all.
FleetReport make_fleet_report(const Fleet& fleet, const Config& config, std::int64_t now,
                              const std::set<std::string>& nodes = {});
NodeReport make_node_report(const Fleet& fleet, const FleetJobs& jobs, const std::string& node,
                            store::Timeline timeline, const Config& config, std::int64_t now);

// Every line is printable, whoever wrote the files.
std::string to_text(const FleetReport& report);
std::string to_text(const NodeReport& report);
std::string to_json_text(const FleetReport& report);
// One node's is the whole object. Several are listed under `nodes`.
std::string to_json_text(const std::vector<NodeReport>& reports);

}  // namespace sanity::report
