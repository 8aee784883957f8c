// Compares the ranks of a joint training run.
#pragma once

#include "probes/checks/models/layout.hpp"
#include "probes/checks/models/training.hpp"
#include "probes/transport/group.hpp"

namespace sanity::probes {

// The team's nodes call this together after a joint run, each with its ranks' records. It makes the node's view from
// what no single rank can know: the loss, whether the replicas still agree, and whether a difference in the replay
// has a GPU to answer for it.
void comparison(Measurement& view, Group& team, const Layout& layout, int first_rank,
                const std::vector<Replayed>& runs);

}  // namespace sanity::probes
