// The user's side of the gate: runs the job's checks across its nodes.
#pragma once

#include "core/model/finding.hpp"
#include "core/protocol/messages.hpp"
#include "engine/job_context.hpp"
#include "report/summary.hpp"

namespace sanity::engine {

struct GateResult {
  Findings findings;
  MessageKind account = MessageKind::saw;  // or timed_out, or broke
  Lines summary;                           // for the job's output
  double seconds = 0;
  bool suspended = false;         // while it measured
  Names refused;                  // of a job with spares: the nodes whose prologs failed. The gate ends at those.
  std::vector<NodeMerit> merits;  // of such a job's nodes
};

// As the job's owner: one step over the allocation, which runs the collectives and compares every device with its
// peers. Anything but a pass is only an accusation, for root to confirm.
GateResult run_gate(slurm::Scheduler& slurm, const JobContext& context);

GateResult broken_gate(const std::string& why);

// What root's side is told of it.
Message account_of(const GateResult& result);

}  // namespace sanity::engine
