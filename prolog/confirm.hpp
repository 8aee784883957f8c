#pragma once

#include "core/judge.hpp"
#include "prolog/occasion.hpp"

namespace sanity {

struct Confirmation {
  Measurements measurements;
  Findings findings;
};

// As root: repeats a job's checks on its own devices, using nothing that the owner reported.
Confirmation confirm(const Occasion& occasion, const Watch& watch);

}  // namespace sanity
