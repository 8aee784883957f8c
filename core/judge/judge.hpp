// Turns measurements into findings.
#pragma once

#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/model/finding.hpp"
#include "core/model/measurement.hpp"

namespace sanity::inline core {

using Measurements = std::vector<Measurement>;

// A measurement that stands in for a new one has this figure: its age.
constexpr const char* reused_figure = "reused_after_seconds";

// What the device gave in its own early healthy runs, where it has had enough of them.
constexpr const char* baseline_figure = "baseline";

// One finding for each measurement of a node check, against the floors and the other measurements, and one for each
// collective. `slow` is only a suspicion until the measurements have been merged with a retest.
Findings judge(const Measurements& measurements, const Thresholds& thresholds);

// The node checks that a retest could settle: those with a slow finding.
std::vector<std::string> checks_to_retest(const Findings& findings);

// Keeps a wrong result or a hang of either run, and otherwise the better figure, so that slow means slow twice.
Measurements merge_retest(Measurements first, const Measurements& retest);

}  // namespace sanity::inline core
