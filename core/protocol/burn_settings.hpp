// The settings of a burn that are no parameters, so that no user can give them. Each counts by being present.
#pragma once

namespace sanity::inline core {

constexpr const char* steady_burn_setting = "burn.steady";  // the site allows no swings of load

// Either makes the burn certify's combined load.
constexpr const char* with_allreduces_setting = "burn.with-allreduces";
constexpr const char* with_checkpoints_setting = "burn.with-checkpoints";

}  // namespace sanity::inline core
