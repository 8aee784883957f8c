// What is to be done for one start of one job.
#pragma once

#include <string>
#include <vector>

#include "core/config/config.hpp"

namespace sanity::inline core {

struct Plan {
  std::vector<std::string> node_checks;
  std::vector<std::string> collectives;
  std::vector<std::string> required;
  std::vector<std::string> observed;  // these never act
  std::vector<std::string> asked;     // by the job itself, as far as it may
  std::vector<std::string> notes;     // where the site has cut the request down
  Settings settings;
  bool requested = false;  // the job itself asked for a check
  Mode mode = Mode::observe;
  OnFail on_fail = OnFail::requeue;
  OnFail on_required_fail = OnFail::requeue;
  OnInconclusive on_inconclusive = OnInconclusive::run;
  int max_restarts = 0;
  std::chrono::seconds timeout{};
  std::chrono::seconds reuse_pass_for{};
  bool requeue_to_head = false;
  std::chrono::seconds hold_nodes_for{};
  bool requeue_after_fault = false;
  bool drain_if_not_ready = false;
  Watch watch = Watch::off;
  std::chrono::seconds stall{};
  int spares = 0;         // the script gets so many nodes fewer than the job has
  int usable_spares = 0;  // the site lets so many of them stand in for nodes that fail
  int segment = 1;
  bool only_required_scripts = false;  // nobody chose `host`, which runs for their sake

  bool empty() const { return node_checks.empty() && collectives.empty(); }
  // A job that asked for nothing gets a step only for a collective of the site's.
  bool has_gate() const { return requested || spares > 0 || !collectives.empty(); }
  // Whether root looks for the cause if the job fails.
  bool gets_verdict() const;
  bool restarts_after_fault() const { return requeue_after_fault || watch == Watch::restart; }
};

Plan make_plan(const Config& config, const Request& request, const std::string& partition, int restart_count);

}  // namespace sanity::inline core
