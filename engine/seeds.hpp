// The seeds that a stage does not derive from its job: fresh ones, and those of a node's earlier wrong results.
#pragma once

#include "core/config/config.hpp"
#include "core/model/seed.hpp"

namespace sanity::engine {

Seed fresh_seed();

// As store::NodeSummary::seeds. None, if shared_dir does not answer in a moment.
Settings seeds_on_file(const Config& config, const std::string& node);

}  // namespace sanity::engine
