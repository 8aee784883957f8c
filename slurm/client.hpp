#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/blame/blame.hpp"
#include "core/config/config.hpp"
#include "core/model/job.hpp"
#include "core/policy/brake.hpp"
#include "core/policy/restart_log.hpp"
#include "slurm/commands.hpp"

namespace sanity::slurm {

// What we ask of Slurm. All of these throw Error.
class Client {
 public:
  explicit Client(const Config& config) : Client(config.slurm_bin_dir, {}) {}
  Client(const std::filesystem::path& bin_dir, Clock::time_point retry_until) : commands_(bin_dir, retry_until) {}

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
  void write_restart_log(const Job& job) const;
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

  Commands commands_;
};

// Waits for a controller that is restarting, from now on.
Client waiting_slurm(const Config& config);
// The same for the calls that act on a failure, which share one such wait.
Client patient_slurm(const Config& config);

}  // namespace sanity::slurm
