#pragma once

#include "tools/certify/examiners.hpp"

namespace sanity::certify {

// Runs every phase that is not left out, and adds what it measures to the evidence as it comes. `begin` is told of
// each.
void conduct_campaign(Examiners& examiners, const Thresholds& thresholds, const Settings& settings, Evidence& evidence,
                      const std::function<void(const std::string& phase)>& begin);

}  // namespace sanity::certify
