// The JSON forms of what is stored about a node.
#pragma once

#include "core/protocol/json.hpp"
#include "store/baselines.hpp"
#include "store/history/profile.hpp"
#include "store/incidents.hpp"
#include "store/server.hpp"

namespace sanity::store {

SANITY_DECLARE_JSON(BaselineKey)
SANITY_DECLARE_JSON(NodeIncident)
SANITY_DECLARE_JSON(PassedTest)
SANITY_DECLARE_JSON(Speed)
SANITY_DECLARE_JSON(DeviceProfile)
SANITY_DECLARE_JSON(UserJobs)
SANITY_DECLARE_JSON(Curve)
SANITY_DECLARE_JSON(Entry)
SANITY_DECLARE_JSON(Server)

}  // namespace sanity::store
