// All that the watch knows of a job at one moment, for its owner. docs/reference/json.md describes the JSON.
#pragma once

#include "core/config/request.hpp"
#include "core/model/job_pace.hpp"
#include "core/model/rank_signs.hpp"
#include "core/protocol/rank_memory.hpp"

namespace sanity::inline core {

struct RankGroup {
  int count = 0;
  std::vector<RankPlace> ranks;  // the first few
};

struct OperationFacts {
  std::string call;  // "AllReduce"; "other" if it is not known
  std::uint64_t bytes = 0;
  std::string type;  // of a reduction
  int root = -1;     // of a Broadcast or a Reduce
};

OperationFacts facts_of(Signature signature);

struct WaitStatus {
  RankGroup waiting;
  OperationFacts operation;
  std::uint64_t index = 0;  // among the collectives of its communicator, or the transfers between its two ranks
  int communicator_size = 0;
  RankGroup awaited;
  int unwatched = 0;
};

struct MismatchSide {
  RankGroup group;
  OperationFacts operation;
};

struct MismatchStatus {
  std::uint64_t index = 0;  // 0 if there is no mismatch
  bool first_difference = false;
  std::vector<MismatchSide> sides;
};

struct RankStack {
  RankPlace place;
  bool culprit = false;
  Stack stack;
};

struct LostLink {
  std::string node;
  std::string link;
};

struct JobStatus {
  JobPace pace;
  Watch mode = Watch::report;
  double stall_seconds = 0;
  bool may_end = false;  // the present wait ends the try if it lasts
  int culprit_count = 0;
  bool culprits_move = false;     // they keep others waiting while they do other operations
  std::vector<WaitStatus> waits;  // those nearest to the root
  int more_waits = 0;
  std::vector<RankStack> stacks;
  MismatchStatus mismatch;
  std::vector<LostLink> lost_links;
  double network_slowdown = 0;
  double last_pause_seconds = 0;  // of the last unusual one that has ended
  Names silent_nodes;             // whose daemons do not report
  Names nodes_without_ranks;
};

SANITY_DECLARE_JSON(JobStatus)

}  // namespace sanity::inline core
