// The devices under test on this node, and the conditions under which their workers run.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/judge/judge.hpp"
#include "core/protocol/work.hpp"
#include "engine/node/supervisor.hpp"
#include "engine/seeds.hpp"

namespace sanity::engine {

struct Runner {
  const Config& config;
  std::string node;
  Stage stage;
  Selection selection;
  Settings settings;
  WaitLimit limit;
  Measurements at_prolog;     // for the stages that follow the job's start
  bool acknowledged = false;  // an administrator has dealt with the node's held events
  bool repaired = false;      // its baselines no longer apply
  bool followed = false;      // the daemon has read the kernel's log without a break, and this look is for a new event
  Seed seed = fresh_seed();   // for the checks whose settings name none
  bool only_required_scripts = false;
  // Hears of each node check's result at once, since the checks after it may never end.
  std::function<void(const Measurements&)> on_measured = [](const Measurements&) {};
};

Launch worker_for(const Runner& runner, const std::string& check, bool mpi);

// The checks of the order must share a worker, which is started unless one is `waiting`. The runner fills in the rest.
Measurements run_worker(const Runner& runner, WorkOrder order, int listener = -1, Worker* waiting = nullptr);

Measurements measure(const Runner& runner, const std::vector<std::string>& node_checks);

// Measures whatever looks slow a second time.
Measurements measure_with_retest(const Runner& runner, const std::vector<std::string>& node_checks);

// `listener` is the socket of this node's endpoint, if the team has a rendezvous.
Measurements measure_together(const Runner& runner, const std::vector<std::string>& collectives, const Team& team,
                              int listener = -1);

// Stands for checks that could not be run on a node.
Measurements unmeasured(const std::vector<std::string>& checks, const std::string& node, const std::string& why);

}  // namespace sanity::engine
