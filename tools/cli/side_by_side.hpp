// Runs the tests of a RetestQueue, each in a process of its own.
#pragma once

#include "engine/node_arguments.hpp"
#include "engine/retest.hpp"

namespace sanity::cli {

// Calls `on_result` once for each node, as soon as it is done. SIGINT, SIGTERM and SIGHUP end the tests and the wait.
void retest_side_by_side(slurm::Scheduler& slurm, const Config& config, const engine::RetestOrder& order,
                         const engine::NodeArguments& asked,
                         const std::function<void(const engine::Retest&)>& on_result);

}  // namespace sanity::cli
