// What enforcing would have done in a period: the drains, the jobs that it would have ended, and the brake.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/model/record.hpp"
#include "report/fleet.hpp"

namespace sanity::report {

// One check's failures on one node.
struct ConvictedNode {
  std::string node;  // empty if no node was to blame, and then only jobs were at stake
  std::string check;
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t times = 0;
  std::int64_t jobs = 0;  // that met it
  Finding evidence;       // the gravest, and of those the latest
  bool drained = false;   // really, since the check is enforced there
  bool drill = false;     // every time
  bool over = false;      // the check has since passed there, or the node was resumed
};

struct BrakeReplay {
  int most_in_window = 0;
  int window_limit = 0;
  int most_at_once = 0;
  int total_limit = 0;
  std::int64_t tripped_at = 0;  // 0 if it would not have
  Names spared;
};

struct WouldHave {
  std::vector<ConvictedNode> nodes;  // the earliest first
  Names drained;
  // Enforcing drains a node at its first failure, so the jobs that met it later would have run elsewhere.
  std::map<JobAction, std::int64_t> jobs;
  std::int64_t jobs_on_drained_nodes = 0;
  BrakeReplay brake;
};

// The failures are root's records of jobs. Those of the sweep and the daemon are among the fleet's incidents.
WouldHave replay_failures(const std::vector<Record>& failures, const Fleet& fleet, const Brake& brake,
                          std::int64_t since);

}  // namespace sanity::report
