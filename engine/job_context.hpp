// A job under test, with its configuration and its plan.
#pragma once

#include "base/clock.hpp"
#include "core/model/record.hpp"
#include "core/policy/plan.hpp"
#include "slurm/scheduler.hpp"

namespace sanity::engine {

// What the plugin hands to the programs that it starts. The job's id is Slurm's; the owner can forge the rest.
struct StageArguments {
  std::uint32_t job = 0;
  std::string request;
  bool batch = true;   // otherwise it is an srun that waits
  bool again = false;  // as in JobContext
};

// One checking of one job, by its gate and then perhaps by root.
struct JobContext {
  Config config;
  Job job;
  Plan plan;
  bool again = false;  // asked for in the middle of the job, when the prolog's measurements are stale
  bool ended = false;  // the job has failed, and its tasks are gone
};

JobContext context_of(const Config& config, Job job, const StageArguments& arguments);

// Empty, for a stage that speaks for all of the job's nodes.
Record record_of(const Job& job, Stage stage);

// If not, there is no need to ask Slurm about the job.
bool any_partition_has_gate(const Config& config, const StageArguments& arguments);

// The owner can forge the request. A bad one counts as none, so that it does not switch the site's own checks off.
Request request_or_none(std::string_view encoded);

}  // namespace sanity::engine
