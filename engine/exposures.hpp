// Finds the jobs that ran on a device which has given a wrong result. Only the device's own node knows them.
#pragma once

#include "core/model/record.hpp"

namespace sanity::engine {

// The devices that root's findings convict, with the tests that they failed and no jobs yet.
Exposures convicted_devices(const Findings& findings, const Measurements& measurements);

// Those of them that are this node's, each once, with their jobs. `unstarted` is the prolog of a try whose script root
// still holds: its passes may be the very results that were outvoted. Nothing, if state_dir does not answer.
Exposures with_their_jobs(const Config& config, const std::string& node, Exposures convicted,
                          const std::optional<Record>& unstarted = {});

}  // namespace sanity::engine
