#pragma once

#include "core/decision.hpp"
#include "prolog/slurm.hpp"
#include "report/record.hpp"
#include "report/summary.hpp"

namespace sanity {

struct Sentence {
  Fate fate = Fate::ran;
  std::string reason;
  Lines lines;  // for the job's owner
};

// Decides on root's findings, drains the nodes and notes the failure in the job's AdminComment. Ending the job is left
// to the caller, who first has to tell its owner. Throws SlurmError if a node that must be drained cannot be.
Sentence enforce(const Config& config, const Plan& plan, const Findings& findings, Job job, int restart);

// Requeues the job, and cancels it if Slurm refuses.
void requeue_or_cancel(const Slurm& slurm, const Job& job);

// Stores the record on this node, and has it copied to shared_dir behind the job's back. A failure is only logged.
void keep(const Config& config, const Record& record);

}  // namespace sanity
