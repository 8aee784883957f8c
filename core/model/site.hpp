// What a site says of its nodes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/names.hpp"

namespace sanity::inline core {

// Zero or empty: nothing is expected, and a node is compared with itself alone.
struct Expect {
  int gpus = 0;
  int nvlinks = 0;       // active on each GPU
  int sm_clock_mhz = 0;  // at which the site itself locks its GPUs
  int pcie_generation = 0;
  int pcie_width = 0;
  std::vector<std::string> ports;  // "mlx5_0:1"
  double port_rate_gbps = 0;
  std::vector<std::string> mounts;
};

// `resume` is any retest of a node that is out of service.
enum class ScriptStage : std::uint8_t { prolog, sweep, resume };
SANITY_NAMES(ScriptStage, "prolog", "sweep", "resume")

struct SiteScript {
  std::string name;
  std::vector<std::string> command;  // the program's absolute path, and its arguments
  int timeout_seconds = 5;
  bool drains = true;               // otherwise a failure only warns
  bool required = false;            // no job can leave it out, or starts without its answer
  std::vector<ScriptStage> stages;  // empty for wherever `host` runs
  int interval_seconds = 0;         // the least time between two runs in the sweep
  std::vector<int> fail_statuses;   // if there are any, another status but 0 says that it could not look
  std::string quote;                // picks the line of its output that explains a failure
};

// What a kernel message calls for.
enum class EventVerdict : std::uint8_t { none, app, warn, drain };
SANITY_NAMES(EventVerdict, "none", "app", "warn", "drain")

using EventOverrides = std::map<std::string, EventVerdict>;  // by code in lower case, as in "xid74"

struct Site {
  Expect expect;
  std::vector<SiteScript> scripts;
  EventOverrides event_overrides;
};

}  // namespace sanity::inline core
