#pragma once

#include "certify/evidence.hpp"

namespace sanity {

// Lines of "NODES RACK [POSITION [INLET]]". Sets the places and inlet temperatures of those nodes that are there.
// Throws InputError, naming the line.
void apply_rack_map(std::string_view text, std::map<std::string, NodeEvidence>& nodes);

}  // namespace sanity
