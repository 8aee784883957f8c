#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/brake.hpp"
#include "core/config.hpp"
#include "core/ledger.hpp"
#include "prolog/process.hpp"

namespace sanity {

// A Slurm command failed, or did not answer in time.
struct SlurmError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// What the controller says of a job. None of it is text that the owner wrote.
struct Job {
  std::uint32_t id = 0;
  std::string array_id;    // the job's own id if it is no array's task
  std::string array_task;  // empty if it is no array's task
  std::string address;     // names this job, and no other task of its array, to scontrol and scancel
  std::string state;
  int restart = 0;
  bool batch = false;
  bool requeue_allowed = false;
  std::string partition;
  std::string hostlist;
  std::vector<std::string> nodes;
  std::vector<std::string> required_nodes;
  Ledger ledger;

  bool is_running() const { return state == "RUNNING" || state == "CONFIGURING" || state == "SUSPENDED"; }
};

// Slurm's commands, by absolute path: libslurm changes its ABI with every release. All of these throw SlurmError.
class Slurm {
 public:
  explicit Slurm(const Config& config) : bin_dir_(config.slurm_bin_dir) {}

  Job job(std::uint32_t id) const;
  // The id of a task of an array, written ARRAY_TASK.
  std::uint32_t id_of_task(const std::string& address) const;
  std::string job_name(const Job& job) const;
  NodeStates node_states() const;

  void drain(const std::string& node, const std::string& reason) const;
  void write_ledger(const Job& job) const;
  void requeue(const Job& job) const;
  void cancel(const Job& job) const;

  // A step of our own, for the caller to start. srun reads some 90 variables, so it gets only those that we choose.
  Launch srun(std::vector<std::string> arguments) const;

 private:
  Launch command(std::string_view name, std::vector<std::string> arguments) const;
  std::string call(std::string_view name, std::vector<std::string> arguments) const;

  std::filesystem::path bin_dir_;
};

}  // namespace sanity
