// A burn's figures for the certificate. One that the curve is too short for, or has no channel for, is left out.
#pragma once

#include <map>

#include "probes/checks/endurance/curve.hpp"

namespace sanity::probes {

std::map<std::string, double> figures_of_burn(const Curve& curve);

}  // namespace sanity::probes
