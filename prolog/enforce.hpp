#pragma once

#include "core/decision.hpp"
#include "prolog/slurm.hpp"
#include "report/record.hpp"
#include "report/summary.hpp"

// Acting on root's findings. Everything here throws SlurmError if the controller stays out of reach.
namespace sanity {

struct Sentence {
  Decision decision;
  Lines lines;  // for the job's owner
};

// Decides on the record's findings, drains the nodes, and notes the fate in the record and in the job's AdminComment.
// Ending the try is left to the caller, who may first have to tell the job's owner.
Sentence enforce(const Config& config, Plan plan, Record& record, Job job);

// Requeues, holds or cancels the job, unless this try has ended already.
void end_try(const Config& config, const Plan& plan, const Decision& decision, const Job& job, int restart);

// For an epilog's findings. Where the site has opted in, a job that died of the fault is requeued.
void enforce_after_job(const Config& config, Plan plan, Record& record);

// For a sweep's findings.
void enforce_on_idle_node(const Config& config, Record& record);

// For root's own calls, which wait for a controller that is restarting.
Slurm patient_slurm(const Config& config);

}  // namespace sanity
