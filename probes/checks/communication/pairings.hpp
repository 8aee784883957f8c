// What certify adds to an all-reduce: so many rounds of pairs that are drawn with this seed.
#pragma once

#include "probes/checks/communication/checks.hpp"
#include "probes/checks/communication/series.hpp"

namespace sanity::probes {

constexpr const char* pairings_setting = "allreduce.pairings";
constexpr const char* draw_seed_setting = "allreduce.seed";

// Adds a reading for each of this node's pairs. Its subject is the partner, and its numbers are `round`, `latency_ns`,
// `best_kb_per_s` and `kb_per_s` with all pairs at work, and in the first round `quiet_kb_per_s` with few of them.
void measure_pairings(Probe& probe, const CollectiveContext& context, Verifier& verifier, const Series& series);

}  // namespace sanity::probes
