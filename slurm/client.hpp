#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/blame/blame.hpp"
#include "core/config/config.hpp"
#include "core/policy/brake.hpp"
#include "core/policy/restart_log.hpp"
#include "slurm/commands.hpp"

namespace sanity {

// What the controller says of a job, or of one component of a heterogeneous job. None of it is the owner's text.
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
  bool batch = false;
  bool requeue_allowed = false;
  std::string user;
  std::string partition;
  std::string hostlist;
  std::size_t node_count = 0;  // `nodes` shrinks while the job completes
  Names other_gres;            // what it asked of each node besides GPUs, as --gres has it
  Names nodes;
  Names required_nodes;
  Ledger ledger;  // the leader's

  bool is_running() const { return state == "RUNNING" || state == "CONFIGURING" || state == "SUSPENDED"; }
  // By itself, and not by scancel or its time limit. While it completes, only the reason tells.
  bool has_failed() const { return state_reason == "NonZeroExitCode" || state_reason.starts_with("RaisedSignal"); }
};

// What we ask of Slurm. All of these throw SlurmError.
class Slurm {
 public:
  explicit Slurm(const Config& config) : Slurm(config.slurm_bin_dir, {}) {}
  Slurm(const std::filesystem::path& bin_dir, Clock::time_point retry_until) : commands_(bin_dir, retry_until) {}

  void await_controller() const { commands_.await_controller(); }
  // How long after its creation a step can still be launched.
  std::chrono::seconds credential_lifetime() const;

  Job job(std::uint32_t id) const;
  // The arguments that put a step into this job or component.
  static Arguments inside(const Job& job);
  // And those that give it all of the job's GPUs. By itself a step gets only a count that was typed for the job.
  Arguments with_all_gpus(const Job& job) const;
  // The job alone, unless it leads a heterogeneous one.
  std::vector<Job> components(std::uint32_t id) const;
  // Those whose last try we ended with a hold, and which nobody has released.
  std::vector<Job> held_jobs() const;
  // The id of a task of an array, written ARRAY_TASK.
  std::uint32_t id_of_task(const std::string& address) const;
  std::string job_name(const Job& job) const;

  // Of these nodes, or of all. For any but a single node, the controller sends its whole table. It counts CPUs
  // only for that and before a health check, so a single node can still seem busy when its job has gone.
  NodeStates node_states(const std::string& hostlist = "") const;
  // In service, in the job's partition, and not excluded by it.
  Names usable_nodes(const Job& job) const;
  // The same, in service or not, without the controller's table of nodes.
  Names allowed_nodes(const Job& job) const;
  // Idle, in one of the node's partitions, and with the same GRES. Those under maintenance come last.
  Names idle_likes(const std::string& node) const;
  Names partitions_of(const std::string& node) const;
  // The job's nodes on which another job runs, or a step that is not ours.
  std::set<std::string> busy_nodes(const Job& job) const;
  // Empty if the site has none, or it cannot be read.
  Topology topology() const;

  void drain(const Names& nodes, const std::string& reason) const;
  void undrain(const Names& nodes) const;
  void reserve(const std::string& name, const Names& nodes, std::chrono::minutes length) const;
  void unreserve(const std::string& name) const;
  void write_ledger(const Job& job) const;
  void requeue(const Job& job, bool hold) const;
  void requeue_ended(const Job& job) const;
  void exclude(const Job& job, const Names& nodes) const;
  void move_to_head(const Job& job) const;
  void release(const Job& job) const;
  void cancel(const Job& job) const;

  // A step of our own, for the caller to start.
  Launch srun(Arguments arguments) const;

 private:
  Names excluded_nodes(const Job& job) const;
  std::vector<Job> jobs(Arguments filter) const;

  SlurmCommands commands_;
};

// Waits for a controller that is restarting, from now on.
Slurm waiting_slurm(const Config& config);
// The same for the calls that act on a failure, which share one such wait.
Slurm patient_slurm(const Config& config);

}  // namespace sanity
