// What the controller says of a job, or of one component of a heterogeneous job. None of it is the owner's text.
#pragma once

#include <cstdint>
#include <string>

#include "core/policy/restart_log.hpp"

namespace sanity::inline core {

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
  bool batch = false;
  bool requeue_allowed = false;
  std::string user;
  std::string partition;
  std::string hostlist;
  std::size_t node_count = 0;  // `nodes` shrinks while the job completes
  Names other_gres;            // what it asked of each node besides GPUs, as --gres has it
  Names nodes;
  Names required_nodes;
  RestartLog restart_log;  // the leader's

  bool is_running() const { return state == "RUNNING" || state == "CONFIGURING" || state == "SUSPENDED"; }
  bool is_held() const {
    return state_reason.starts_with("JobHeld") || state_reason.find("held state") != std::string::npos;
  }
  // By itself, and not by scancel or its time limit. While it completes, only the reason tells.
  bool has_failed() const { return state_reason == "NonZeroExitCode" || state_reason.starts_with("RaisedSignal"); }
};

}  // namespace sanity::inline core
