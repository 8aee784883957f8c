// All that the engine asks of Slurm. Client is the real one, and the tests have a fake. Every call may throw Error.
#pragma once

#include <memory>
#include <set>
#include <stdexcept>

#include "core/blame/blame.hpp"
#include "core/model/job.hpp"
#include "core/policy/brake.hpp"
#include "core/policy/vacancies.hpp"
#include "slurm/step.hpp"

namespace sanity::slurm {

// A Slurm command failed, or did not answer in time.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Outside a job only root can start a step. Its owner cannot reach that one, and drained nodes take part.
// Root can also have each node's sanity-checkd start the task, and needs neither for a task on this node alone.
enum class Placement : std::uint8_t { in_job, outside_job, by_daemons, here };

enum class ReservedFor : std::uint8_t {
  nobody,  // no job starts there, and those that run go on
  job,     // the same, but for jobs of `user` that name it. These may use other nodes too, and outlive it.
};

struct Reservation {
  std::string name;
  Names nodes;
  std::chrono::seconds length{};  // from now; it then ends by itself
  ReservedFor purpose = ReservedFor::nobody;
  std::uint32_t user = 0;
};

// Anyone's reservation, as Slurm shows it.
struct ListedReservation {
  std::string name;
  std::set<std::string> nodes;
  bool begun = true;
  bool maintenance = false;
  bool only_root = false;  // no other user, group or account may use it
};

struct NodeKind {
  Names partitions;
  std::string gres;
};

// Of the jobs on one node.
struct Tenancy {
  std::time_t ends_by = 0;  // by their time limits; the end of time if one has none
  std::time_t last_start = 0;
};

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
  virtual std::vector<UsableNode> usable_nodes(const Job& job) const = 0;
  // The same, in service or not, without the controller's table of nodes.
  virtual Names allowed_nodes(const Job& job) const = 0;
  virtual std::map<std::string, NodeKind> node_kinds() const = 0;
  // Of each node that has a job, or is cleaning up after one.
  virtual std::map<std::string, Tenancy> tenancies() const = 0;
  virtual Names partitions_of(const std::string& node) const = 0;
  virtual std::set<std::string> nodes_of_other_jobs(const Job& job) const = 0;
  // The job's nodes on which another job runs, or a step that is not ours.
  virtual std::set<std::string> busy_nodes(const Job& job) const = 0;
  // Empty if the site has none, or it cannot be read.
  virtual Topology topology() const = 0;
  // Those that are in force now, or will be within that time.
  virtual std::vector<ListedReservation> list_reservations(std::chrono::seconds within) const = 0;
  // The nodes of each of them.
  std::map<std::string, Names> reservations(std::chrono::seconds within) const {
    std::map<std::string, Names> found;
    for (const ListedReservation& each : list_reservations(within))
      found[each.name] = {each.nodes.begin(), each.nodes.end()};
    return found;
  }
  // Not if the site forbids it, or if the job's steps are managed by stepmgr, which would not hear of it.
  virtual bool can_shrink(const Job& job) const = 0;

  // Those whose hosts do not answer this one at all, not even with a refusal. It takes seconds if there are any.
  virtual Names unreachable(const Names& nodes) const = 0;
  // Whether sanity-checkd runs on this host.
  virtual bool has_daemon() const = 0;

  virtual void drain(const Names& nodes, const std::string& reason) = 0;
  virtual void undrain(const Names& nodes) = 0;
  // For those that are down as well, which undrain would leave down.
  virtual void resume(const Names& nodes) = 0;
  // Slurm ends their jobs, and no longer waits for them to clean up.
  virtual void set_down(const Names& nodes, const std::string& reason) = 0;
  // Slurm reboots it with the site's RebootProgram once it has no job, and leaves it drained with this reason.
  virtual void reboot(const std::string& node, const std::string& reason) = 0;
  virtual void reserve(const Reservation& reservation) = 0;
  // Gives one that exists these nodes and this length. With no nodes, it keeps those that it has.
  virtual void renew(const Reservation& reservation) = 0;
  virtual void unreserve(const std::string& name) = 0;

  virtual void write_restart_log(const Job& job) = 0;
  // For a job that has ended, which the controller no longer lets anyone change. Only sacct shows it then.
  virtual void write_restart_log_to_accounting(const Job& job) = 0;
  // For a job whose script has ended: ends the rest of its steps and the script's own children, as Slurm is about to.
  // Returns the numbers of those steps.
  virtual std::set<std::uint32_t> end_leftovers(const Job& job) = 0;
  // On the batch host: kills the script alone, so that the job keeps its nodes for a postmortem.
  virtual void end_script(const Job& job) = 0;
  virtual void requeue(const Job& job, bool hold) = 0;
  virtual void requeue_ended(const Job& job) = 0;
  virtual void exclude(const Job& job, const Names& nodes) = 0;
  virtual void move_to_head(const Job& job) = 0;
  // Has Slurm look again at each job in one of the site's reservations that it has held for its constraints.
  virtual void retry_bad_constraints() = 0;
  virtual void release(const Job& job) = 0;
  // Slurm computes its priority again.
  virtual void leave_head(const Job& job) = 0;
  // For a job that waits.
  virtual void start_after(const Job& job, std::chrono::seconds delay) = 0;
  // An empty name takes it out of its reservation.
  virtual void put_in_reservation(const Job& job, const std::string& name) = 0;
  virtual void shrink(const Job& job, const Names& kept) = 0;
  virtual void cancel(const Job& job) = 0;

  // Adds to the output file of a job whose script is not running.
  virtual void tell_owner(const Job& job, const Lines& lines) = 0;
  // The files that hold the end of that try's output; see keep_output in job_output.hpp.
  virtual Names kept_output(const Job& job, int restart) const = 0;

  // The command, once on each of the job's nodes. `mpi` is one of Slurm's plugins, or "none".
  virtual std::unique_ptr<Step> start_step(const Job& job, Placement placement, const std::string& mpi,
                                           const Arguments& command) = 0;
};

}  // namespace sanity::slurm
