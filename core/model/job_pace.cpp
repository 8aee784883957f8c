#include "core/model/job_pace.hpp"

namespace sanity::inline core {

SANITY_JSON_FIELDS(RankPlace, rank, node, pid)
SANITY_JSON_FIELDS(Straggler, place, slower, cost, gpu_hours_lost, cause, evidence)
SANITY_JSON_FIELDS(JobPace, time, ranks, unwatched_ranks, step_seconds, waiting_share, operations_per_second,
                   pause_seconds, hang, culprits, stalled, stalls, stalled_seconds, stragglers)

}  // namespace sanity::inline core
