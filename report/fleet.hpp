// What Slurm and shared_dir know of the nodes, put together.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/policy/brake.hpp"
#include "report/flags.hpp"

namespace sanity::report {

struct NodeFiles {
  store::Profile profile;
  store::NodeIncidents incidents;
  Exposures exposures;  // read only for the node that a report is about
};

struct Fleet {
  std::optional<NodeStates> states;  // unset if Slurm did not answer
  bool has_files = false;            // shared_dir is set and could be read
  std::map<std::string, NodeFiles> files;
  std::vector<std::string> notes;  // what is missing or could not be read
};

// Leaves out the files of nodes that Slurm no longer has, save those of `also`.
Fleet read_fleet(const Config& config, std::optional<NodeStates> states, const std::string& also = "");

struct Drained {
  std::string node;
  bool ours = false;
  std::string reason;
  std::int64_t since = 0;
  std::optional<store::NodeIncident> evidence;
  std::string next_step;
};

struct SlowGpu {
  std::string node;
  std::string label;
  std::string model;
  store::Speed speed;
  double fleet_median = 0;  // of like devices
};

struct FleetReport {
  std::size_t node_count = 0;
  std::vector<Drained> drained;
  Flags suspects;
  Flags inconclusive;
  std::vector<SlowGpu> slowest;
  std::vector<std::string> notes;
};

struct NodeReport {
  std::string node;
  std::string state;  // "in service", "out of service", or "unknown" without Slurm
  std::optional<Drained> drained;
  Flags flags;
  store::Profile profile;
  store::Timeline timeline;
  store::NodeIncidents incidents;
  Exposures exposures;  // that no incident has
  std::vector<std::string> notes;
};

FleetReport make_fleet_report(const Fleet& fleet, const Config& config, std::int64_t now);
NodeReport make_node_report(const Fleet& fleet, const std::string& node, store::Timeline timeline, const Config& config,
                            std::int64_t now);

// Every line is printable, whoever wrote the files.
std::string to_text(const FleetReport& report);
std::string to_text(const NodeReport& report);
std::string to_rma_text(const NodeReport& report);
std::string to_json_text(const FleetReport& report);
std::string to_json_text(const NodeReport& report);
std::string to_rma_json_text(const NodeReport& report);

}  // namespace sanity::report
