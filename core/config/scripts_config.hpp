// Reading `host.scripts`, and refusing the entries that could never work.
#pragma once

#include "core/config/config.hpp"
#include "core/config/reader.hpp"

namespace sanity::inline core {

void read_scripts(const Setting& list, std::vector<SiteScript>& scripts);

// Against the limits and the sweep's checks, which must be final. Throws InputError.
void check_scripts(const Config& config);

}  // namespace sanity::inline core
