// A prolog's node checks. The passive ones always run; a recent pass of the same devices may stand for the others.
#pragma once

#include "core/policy/plan.hpp"
#include "engine/node/runner.hpp"

namespace sanity::engine {

Measurements measure_or_reuse(const Runner& runner, const Plan& plan);

// After a driver event or a drain, no earlier pass says anything about the node.
void forget_passes(const Config& config);

}  // namespace sanity::engine
