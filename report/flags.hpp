// What a history says that no single check can. A flag drains nothing.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/next_step.hpp"
#include "store/history/profile.hpp"
#include "store/incidents.hpp"

namespace sanity::report {

enum class FlagKind : std::uint8_t {
  rma,
  repeat_offender,
  failing_jobs,
  observed,
  spared,
  doubt,
  ecc_trend,
  inconclusive
};
SANITY_NAMES(FlagKind, "rma", "repeat-offender", "failing-jobs", "observed", "spared", "doubt", "ecc-trend",
             "inconclusive")

struct Flag {
  FlagKind kind = FlagKind::rma;
  std::string node;
  std::string device;  // a label, or empty
  std::string summary;
  std::optional<store::NodeIncident> evidence;  // of a failure or a doubt: the latest, with only what failed
  NextStep next;                                // for a failure of a node that is in service
};

using Flags = std::vector<Flag>;

// These give a reason, or nothing.
std::string rma_reason(const store::DeviceProfile& device);
std::string ecc_trend(const store::DeviceProfile& device);

// The jobs of all nodes together, to compare one node's with.
class FleetJobs {
 public:
  void add(const std::vector<store::UserJobs>& of_node);
  // The node's jobs must have been added.
  std::string why_suspect(const std::vector<store::UserJobs>& of_node) const;

 private:
  std::map<std::string, store::UserJobs> by_user_;
  store::UserJobs all_;
};

// The gravest first.
Flags flag_node(const std::string& node, const store::Profile& profile, const store::NodeIncidents& incidents,
                const FleetJobs& jobs, const Config& config, std::int64_t now);
// What a node's flags add to any fault of its.
FaultCase case_of(const std::string& node, const Flags& flags);
// Gives a next step to the flags of failures that left the node in service.
void advise_on_suspect(Flags& flags);

}  // namespace sanity::report
