#include "core/watch/job_status.hpp"

namespace sanity::inline core {

SANITY_JSON_FIELDS(RankGroup, count, ranks)
SANITY_JSON_FIELDS(OperationFacts, call, bytes, type, root)
SANITY_JSON_FIELDS(WaitStatus, waiting, operation, index, communicator_size, awaited, unwatched)
SANITY_JSON_FIELDS(MismatchSide, group, operation)
SANITY_JSON_FIELDS(MismatchStatus, index, first_difference, sides)
SANITY_JSON_FIELDS(RankStack, place, culprit, stack)
SANITY_JSON_FIELDS(LostLink, node, link)
SANITY_JSON_FIELDS(JobStatus, pace, mode, stall_seconds, may_end, culprit_count, culprits_move, waits, more_waits,
                   stacks, mismatch, lost_links, network_slowdown, last_pause_seconds, silent_nodes,
                   nodes_without_ranks)

OperationFacts facts_of(Signature signature) {
  const NcclCall call = call_in(signature);
  const std::size_t type = (signature >> 56) & 0xf;
  OperationFacts facts{nccl_call_names[call <= NcclCall::recv ? static_cast<std::size_t>(call) : 0],
                       bytes_in(signature)};
  // Without "nccl".
  if (type > 0 && type < nccl_types.size()) facts.type = lower(std::string_view(nccl_types[type].name).substr(4));
  if (call == NcclCall::broadcast || call == NcclCall::reduce)
    facts.root = static_cast<int>((signature >> 40) & 0xffff);
  return facts;
}

}  // namespace sanity::inline core
