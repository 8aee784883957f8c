// Which seed a stage draws its data from.
#pragma once

#include "core/config/request.hpp"
#include "core/model/finding.hpp"

namespace sanity::inline core {

// The same on all of a job's nodes, which have no way to agree on one during their prologs.
Seed seed_of_try(std::uint32_t job, int restart);

// Whether the finding's check draws data from a seed, and could have drawn it from this one.
bool has_valid_seed(const Finding& finding);

// The settings that repeat the data of these findings' wrong results: of each check, the first.
Settings seeds_to_repeat(const Findings& findings);

}  // namespace sanity::inline core
