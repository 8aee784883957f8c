// What has happened to a node. Any node may file an incident about any other, so each is a file that is never changed.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/model/record.hpp"
#include "store/node_summary.hpp"

namespace sanity::store {

// Of two in the same second, the later kind is taken to be the later. `observed` is a drain that was not made, since
// the checks only observe.
enum class IncidentKind : std::uint8_t {
  doubted,
  observed,
  spared,
  crashed,
  drained,
  remedied,
  cleared,
  resumed,
  repaired
};
SANITY_NAMES(IncidentKind, "doubted", "observed", "spared", "crashed", "drained", "remedied", "cleared", "resumed",
             "repaired")

struct NodeIncident {
  IncidentKind kind = IncidentKind::drained;
  std::string node;
  std::int64_t time = 0;
  Stage stage = Stage::prolog;
  std::uint32_t job = 0;
  int restart = 0;
  std::string user;
  std::string reason;
  std::vector<std::string> checks;  // those that failed, are doubted, or have passed after all
  Findings findings;                // the worst first
  Measurements measurements;
  Exposures exposures;
  std::string by;  // these three are as in a record
  std::string comment;
  Remedy remedy = Remedy::none;
};

using NodeIncidents = std::vector<NodeIncident>;  // the oldest first

// All but `cleared`, which depends on what was filed before.
NodeIncidents incidents_in(const Record& record);
// The checks that incidents of this kind have held against the node since `from`, and that have not passed since.
std::set<std::string> open_checks(const NodeIncidents& incidents, IncidentKind kind, std::int64_t from);
// A `cleared` incident, if this sweep or retest has passed checks that were doubted, or whose failure drained nothing.
std::optional<NodeIncident> clearance(const Record& record, const NodeIncidents& earlier);

NodeSummary make_node_summary(const NodeIncidents& incidents, const HistorySettings& settings, std::int64_t now);
// Null if there is none of that kind.
const NodeIncident* latest(const NodeIncidents& incidents, IncidentKind kind);
// The latest drain, unless a resume was filed since. A plain `scontrol` resume is filed late, so Slurm has the last
// word.
const NodeIncident* open_drain(const NodeIncidents& incidents);
// Whether drills planted all that the incident holds against its node.
bool is_drill(const NodeIncident& incident);

// ROOT/nodes/NODE, where the root is shared_dir or a node's outbox. Throws InputError for what cannot be a node's name.
fs::path node_folder(const fs::path& root, const std::string& node);
// Filing the same again changes nothing. Throws std::system_error.
void file_incident(const fs::path& root, const NodeIncident& incident);
// Adds a message to `unreadable` for each file that could not be read.
NodeIncidents read_incidents(const fs::path& folder, std::vector<std::string>& unreadable);
// Only those that bear on how the node stands, however long its history: the ones since `from`, without repeats of the
// same observation, and any drain that no resume follows.
NodeIncidents read_current_incidents(const fs::path& folder, std::int64_t from, std::vector<std::string>& unreadable);
// Removes a node's incidents that are too old or too many, and the drafts of writers that were killed.
void prune_incidents(const fs::path& folder, const HistorySettings& settings, std::int64_t now);

}  // namespace sanity::store
