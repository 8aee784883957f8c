#pragma once

#include <string>
#include <vector>

#include "core/config.hpp"

namespace sanity {

// What is to be done for one start of one job.
struct Plan {
  std::vector<std::string> node_checks;
  std::vector<std::string> collectives;
  std::vector<std::string> required;
  Settings settings;
  bool requested = false;  // the job itself asked for a check
  Mode mode = Mode::observe;
  OnFail on_fail = OnFail::requeue;
  OnFail on_required_fail = OnFail::requeue;
  OnInconclusive on_inconclusive = OnInconclusive::run;
  int max_restarts = 0;
  std::chrono::seconds timeout{};

  bool empty() const { return node_checks.empty() && collectives.empty(); }
  // A job that asked for nothing gets a step only for a collective of the site's.
  bool has_gate() const { return requested || !collectives.empty(); }
};

Plan make_plan(const Config& config, const Request& request, const std::string& partition, int restart_count);

}  // namespace sanity
