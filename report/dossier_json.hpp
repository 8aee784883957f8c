#pragma once

#include "core/json.hpp"
#include "report/baselines.hpp"
#include "report/incidents.hpp"

namespace sanity {

void to_json(Json& json, const BaselineKey& value);
void from_json(const Json& json, BaselineKey& value);
void to_json(Json& json, const NodeIncident& value);
void from_json(const Json& json, NodeIncident& value);

}  // namespace sanity
