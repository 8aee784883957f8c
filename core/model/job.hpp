// What the controller says of a job, or of one component of a heterogeneous job. None of it is the owner's text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

#include "core/config/hostlist.hpp"
#include "core/policy/restart_log.hpp"

namespace sanity::inline core {

// Above all that a priority plugin hands out, and below the values that Slurm reserves.
constexpr std::uint32_t head_priority = std::numeric_limits<std::uint32_t>::max() - 255;

struct Job {
  std::uint32_t id = 0;
  std::uint32_t leader = 0;   // the first component's id
  std::string array_id;       // the job's own id if it is no array's task
  std::string array_task;     // empty if it is no array's task
  std::string address;        // names this component, and no other task of its array, to scontrol
  std::string whole_address;  // the same for all components
  std::string state;
  std::string state_reason;
  int restart = 0;
  std::uint32_t priority = 0;
  int nice = 0;
  bool batch = false;
  bool requeue_allowed = false;
  bool preempted = false;
  std::int64_t end_time = 0;  // of a running job, when its time limit is reached; 0 if it has none
  std::string user;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::string partition;
  std::string reservation;
  std::string batch_host;  // the node of its script
  std::string hostlist;
  std::size_t node_count = 0;  // `nodes` shrinks while the job completes
  Names other_gres;            // what it asked of each node besides GPUs, as --gres has it
  Names nodes;
  Names required_nodes;
  RestartLog restart_log;  // the leader's

  // For work on some of its nodes. Slurm is not told.
  void keep_only(const Names& some) {
    nodes = some;
    node_count = some.size();
    hostlist = compress_hostlist(some);
  }

  bool is_running() const { return state == "RUNNING" || state == "CONFIGURING" || state == "SUSPENDED"; }
  bool is_suspended() const { return state == "SUSPENDED"; }
  bool is_pending() const { return state == "PENDING"; }
  // Its nodes are ending its processes and running their Epilogs. It may be pending underneath.
  bool is_completing() const { return state == "COMPLETING"; }
  bool is_heterogeneous() const { return address != whole_address; }
  // For a limit, a licence or another job, so that free nodes would not help it.
  bool waits_for_more_than_nodes() const {
    const auto reasons = {"Assoc", "QOS", "Max", "JobArrayTaskLimit", "Dependency", "Licenses", "Partition"};
    return std::ranges::any_of(reasons, [&](const char* reason) { return state_reason.starts_with(reason); });
  }
  // Slurm holds a job in a reservation for this if another reservation hides its nodes, even for a moment.
  bool has_bad_constraints() const { return priority == 0 && state_reason == "BadConstraints"; }
  bool is_held() const {
    return state_reason.starts_with("JobHeld") || state_reason.find("held state") != std::string::npos;
  }
  // By itself, and not by scancel or its time limit. While it completes, only the reason tells.
  bool has_failed() const {
    return state_reason == "NonZeroExitCode" || state_reason.starts_with("RaisedSignal") || has_run_out_of_memory();
  }
  bool has_run_out_of_memory() const { return state_reason == "OutOfMemory"; }
  bool has_lost_a_node() const { return state == "NODE_FAIL" || state_reason == "NodeDown"; }
};

}  // namespace sanity::inline core
