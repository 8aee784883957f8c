#pragma once

#include "core/protocol/json.hpp"
#include "store/baselines.hpp"
#include "store/incidents.hpp"

namespace sanity {

void to_json(Json& json, const BaselineKey& value);
void from_json(const Json& json, BaselineKey& value);
void to_json(Json& json, const NodeIncident& value);
void from_json(const Json& json, NodeIncident& value);

}  // namespace sanity
