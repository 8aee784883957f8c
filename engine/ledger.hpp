// Entering a job's stage in the node's ledger, from which `sanity-check stats` knows what the checks cost and did.
#pragma once

#include <optional>

#include "core/model/record.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {

// The job's entry on this node, if the ledger will need it. It must be read at once, since the epilog removes it.
std::optional<store::RunningJob> job_for_ledger(const Config& config, const Record& record);

// For a detached process, since it goes to shared_dir. Throws std::runtime_error.
void add_to_ledger(const Config& config, const Record& record, const std::optional<store::RunningJob>& here);

}  // namespace sanity::engine
