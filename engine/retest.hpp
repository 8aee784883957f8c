// Root tests a node that runs no job, drained or not, from anywhere in the cluster.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "core/model/record.hpp"
#include "engine/partners.hpp"

namespace sanity::engine {

enum class RetestGoal : std::uint8_t {
  test,
  resume,           // an administrator's: acknowledges held events
  resume_repaired,  // and starts new baselines
  resume_unattended,
};

struct RetestOrder {
  RetestGoal goal = RetestGoal::test;
  std::vector<std::string> more;  // checks
  std::string by;                 // the administrator; empty for the sweep
  std::string note;
  bool despite_wrong_result = false;
  std::string reservation;  // one of the site's from which partners may be borrowed
};

struct Retest {
  Record record;        // its findings are those that concern the node
  std::string refusal;  // why it was not tested, or not resumed although that was the aim
  bool waiting_helps = false;
};

// Runs the passive checks, gemm, the check that the node's drain reason names, and `more`, with the seed of any wrong
// result. A cross-node check, and one that was slow or outvoted beside its peers, runs with idle partners under a
// reservation. Throws Error.
Retest retest(slurm::Scheduler& slurm, const Config& config, const std::string& node, std::vector<std::string> more,
              RetestGoal goal, const WaitLimit& limit = {});

// The parts of that, for a RetestQueue.

// Why the order cannot be carried out, however long one waits; empty if it can.
std::string objection_to(const RetestOrder& order, const Config& config, const std::string& node,
                         const NodeState& state);
PartnerNeed partners_needed(const RetestOrder& order, const NodeState& state);
// Of any of these nodes, with the longest of the site's scripts there.
std::chrono::seconds longest_retest(const Config& config, const Names& nodes);
// The node and its partners must be unused, and kept so. Throws Error.
Retest retest_with(slurm::Scheduler& slurm, const Config& config, const RetestOrder& order, const std::string& node,
                   const NodeState& state, const Names& partners, const WaitLimit& limit);

// A node that we drained for something else has given a wrong result. Adds that to its reason, so that a later pass
// does not undo it. Does nothing to any other node. Throws Error.
void note_wrong_result(slurm::Scheduler& slurm, const std::string& node);

}  // namespace sanity::engine
