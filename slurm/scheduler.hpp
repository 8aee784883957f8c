// All that the engine asks of Slurm. Client is the real one, and the tests have a fake. Every call may throw Error.
#pragma once

#include <memory>
#include <set>
#include <stdexcept>

#include "core/blame/blame.hpp"
#include "core/model/job.hpp"
#include "core/policy/brake.hpp"
#include "slurm/step.hpp"

namespace sanity::slurm {

// A Slurm command failed, or did not answer in time.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Outside a job only root can start a step. Its owner cannot reach that one, and drained nodes take part.
enum class Placement : std::uint8_t { in_job, outside_job };

class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // What follows acts on a failure, and so waits for a controller that is away.
  virtual void persist() = 0;
  // For up to limits.controller_wait, whatever other calls have waited.
  virtual void await_controller() const = 0;

  // The job alone, unless it leads a heterogeneous one.
  virtual std::vector<Job> components(std::uint32_t id) const = 0;
  virtual Job job(std::uint32_t id) const = 0;

  // Of these nodes, or of all. For any but a single node, the controller sends its whole table. It counts CPUs
  // only for that and before a health check, so a single node can still seem busy when its job has gone.
  virtual NodeStates node_states(const std::string& hostlist) const = 0;
  NodeStates all_node_states() const { return node_states(""); }
  // In service, in the job's partition, and not excluded by it.
  virtual Names usable_nodes(const Job& job) const = 0;
  // The same, in service or not, without the controller's table of nodes.
  virtual Names allowed_nodes(const Job& job) const = 0;
  // Idle, in one of the node's partitions, and with the same GRES. Those under maintenance come last.
  virtual Names idle_likes(const std::string& node) const = 0;
  virtual Names partitions_of(const std::string& node) const = 0;
  // The job's nodes on which another job runs, or a step that is not ours.
  virtual std::set<std::string> busy_nodes(const Job& job) const = 0;
  // Empty if the site has none, or it cannot be read.
  virtual Topology topology() const = 0;

  virtual void drain(const Names& nodes, const std::string& reason) = 0;
  virtual void undrain(const Names& nodes) = 0;
  virtual void reserve(const std::string& name, const Names& nodes, std::chrono::minutes length) = 0;
  virtual void unreserve(const std::string& name) = 0;

  virtual void write_restart_log(const Job& job) = 0;
  virtual void requeue(const Job& job, bool hold) = 0;
  virtual void requeue_ended(const Job& job) = 0;
  virtual void exclude(const Job& job, const Names& nodes) = 0;
  virtual void move_to_head(const Job& job) = 0;
  virtual void cancel(const Job& job) = 0;

  // The command, once on each of the job's nodes. `mpi` is one of Slurm's plugins, or "none".
  virtual std::unique_ptr<Step> start_step(const Job& job, Placement placement, const std::string& mpi,
                                           const Arguments& command) = 0;
};

}  // namespace sanity::slurm
