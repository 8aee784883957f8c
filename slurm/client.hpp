// The Scheduler that runs Slurm's commands, with what only the commands for people and the plugin's stages ask.
// client_jobs.cpp, client_nodes.cpp and client_steps.cpp each have a part of it.
#pragma once

#include "slurm/commands.hpp"
#include "slurm/job_output.hpp"

namespace sanity::slurm {

class Client final : public Scheduler {
 public:
  // One that `waits` does so for a controller that is restarting; otherwise it gives up at the first failure.
  explicit Client(const Config& config, bool waits = false);

  void persist() override;
  void await_controller() const override { Commands(commands_.bin_dir(), controller_wait_).await_controller(); }
  std::vector<Job> components(std::uint32_t id) const override;
  Job job(std::uint32_t id) const override;
  NodeStates node_states(const std::string& hostlist) const override;
  std::vector<UsableNode> usable_nodes(const Job& job) const override;
  Names allowed_nodes(const Job& job) const override;
  std::map<std::string, NodeKind> node_kinds() const override;
  std::map<std::string, Tenancy> tenancies() const override;
  Names partitions_of(const std::string& node) const override;
  std::set<std::string> nodes_of_other_jobs(const Job& job) const override;
  std::set<std::string> busy_nodes(const Job& job) const override;
  Topology topology() const override;
  std::vector<ListedReservation> list_reservations(std::chrono::seconds within) const override;
  bool can_shrink(const Job& job) const override;
  Names unreachable(const Names& nodes) const override;
  bool has_daemon() const override;

  void drain(const Names& nodes, const std::string& reason) override;
  void undrain(const Names& nodes) override;
  void resume(const Names& nodes) override;
  void set_down(const Names& nodes, const std::string& reason) override;
  void reboot(const std::string& node, const std::string& reason) override;
  void reserve(const Reservation& reservation) override;
  void renew(const Reservation& reservation) override;
  void unreserve(const std::string& name) override;
  void write_restart_log(const Job& job) override;
  void write_restart_log_to_accounting(const Job& job) override;
  std::set<std::uint32_t> end_leftovers(const Job& job) override;
  void end_script(const Job& job) override;
  void requeue(const Job& job, bool hold) override;
  void requeue_ended(const Job& job) override;
  void exclude(const Job& job, const Names& nodes) override;
  void move_to_head(const Job& job) override;
  void retry_bad_constraints() override;
  void release(const Job& job) override;
  void leave_head(const Job& job) override;
  void start_after(const Job& job, std::chrono::seconds delay) override;
  void put_in_reservation(const Job& job, const std::string& name) override;
  void shrink(const Job& job, const Names& kept) override;
  void cancel(const Job& job) override;
  void tell_owner(const Job& job, const Lines& lines) override;
  Names kept_output(const Job& job, int restart) const override;
  std::unique_ptr<Step> start_step(const Job& job, Placement placement, const std::string& mpi,
                                   const Arguments& command) override;

  // Those whose last try we ended with a hold, and which nobody has released.
  std::vector<Job> held_jobs() const;
  // The id of a task of an array, written ARRAY_TASK.
  std::uint32_t id_of_task(const std::string& address) const;
  // Those that Slurm still knows, in one call. The tasks that have never started all have the array's own id.
  std::vector<Job> tasks_of(std::uint32_t array) const;
  std::string job_name(const Job& job) const;
  JobOutput output_of(const Job& job) const;
  // How many GPUs of a type, or of any for "", the job has on these nodes.
  std::int64_t count_gpus(const Job& job, const std::string& type, const Names& nodes) const;
  // How long after its creation a step can still be launched.
  std::chrono::seconds credential_lifetime() const;
  // The arguments that put a step into this job or component.
  static Arguments inside(const Job& job);
  // A step of our own, for the caller to start.
  Launch srun(Arguments arguments) const;

 private:
  Names excluded_nodes(const Job& job) const;
  std::vector<Job> jobs(Arguments filter) const;
  Arguments with_all_gpus(const Job& job) const;

  // A line for each: "PID JOBID STEPID LOCALID GLOBALID"
  Lines processes_of_script(const Job& job) const;
  void kill_children_of_script(const Job& job) const;
  // The StepID and Nodes of each.
  std::vector<Row> numbered_steps(const Job& job) const;

  fs::path run_dir_;
  int daemon_port_;
  std::chrono::seconds controller_wait_;
  Commands commands_;
  bool persists_ = false;
};

}  // namespace sanity::slurm
