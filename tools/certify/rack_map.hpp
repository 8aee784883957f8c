// Reads the file that says where each node stands.
#pragma once

#include "tools/certify/evidence.hpp"

namespace sanity::certify {

// It keeps out Fahrenheit too.
inline bool is_plausible_inlet(double celsius) {
  return celsius > -40 && celsius < 60;
}

// Throws InputError, naming the file.
std::string read_rack_map(const fs::path& file);

// Lines of "NODES RACK [POSITION [INLET]]", or of the columns that a heading names. Sets the nodes' places and inlet
// temperatures, and returns those that it lacks. Throws InputError, naming the line.
Names apply_rack_map(std::string_view text, std::map<std::string, NodeEvidence>& nodes);

}  // namespace sanity::certify
