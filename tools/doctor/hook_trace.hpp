// What becomes of a Prolog, an Epilog or a HealthCheckProgram: the way from slurm.conf, through patterns, links,
// scripts and run-parts, to our program. No script is run for this.
#pragma once

#include <set>

#include "tools/doctor/shell_flow.hpp"

namespace sanity::doctor {

enum class HookTarget : std::uint8_t {
  ours,
  copy,   // of ours, which finds nothing beside it and silently does nothing
  other,  // another installation's, or another of our hooks
};

struct HookCall {
  fs::path named;
  HookTarget target = HookTarget::ours;
  Flow flow;
  bool is_link = false;
  fs::path lacks_x;       // the file on the way to it that is not executable
  fs::path script;        // empty if Slurm or run-parts starts it
  int line = 0;           // in that script
  std::string line_text;  // as it stands there
};

struct HookTrace {
  std::vector<HookCall> calls;
  std::vector<fs::path> absent;      // names in slurm.conf that match nothing on this host
  std::vector<fs::path> unseen;      // what the scripts run that this host lacks
  std::vector<fs::path> unreadable;  // by this user
  std::set<fs::path> visited;        // scripts behind their links, folders of run-parts, and patterns
  fs::path folder;                   // one of those, all of whose files are run
  fs::path free_link;                // a name there that would be run too
  fs::path own_script;               // a shell script of the site's that Slurm starts, behind its links
};

// `names` are slurm.conf's, and `ours` is the installation's prolog, epilog or sweep.
HookTrace trace_hook(const std::vector<fs::path>& names, const fs::path& ours);

}  // namespace sanity::doctor
