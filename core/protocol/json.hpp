// The JSON forms of the value types. Reports are stored in them, so a key is never renamed or given a new meaning.
#pragma once

#include "base/json.hpp"
#include "core/model/exposure.hpp"
#include "core/model/finding.hpp"
#include "core/model/job_verdict.hpp"
#include "core/model/stall.hpp"
#include "core/protocol/work.hpp"

namespace sanity::inline core {

SANITY_DECLARE_JSON(Reading)
SANITY_DECLARE_JSON(Measurement)
SANITY_DECLARE_JSON(Finding)
SANITY_DECLARE_JSON(Exposure)
SANITY_DECLARE_JSON(JobVerdict)
SANITY_DECLARE_JSON(Stall)
SANITY_DECLARE_JSON(Selection)
SANITY_DECLARE_JSON(Team)

}  // namespace sanity::inline core
