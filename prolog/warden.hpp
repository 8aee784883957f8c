#pragma once

#include "prolog/occasion.hpp"

namespace sanity {

// Root, beside a step whose task waits for the verdict: has the gate run, confirms what it reports, and acts.
int run_warden(const Handover& handover);

}  // namespace sanity
