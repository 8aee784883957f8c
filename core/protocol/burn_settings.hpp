// The settings of a burn that are no parameters, so that no user can give them.
#pragma once

namespace sanity::inline core {

constexpr const char* steady_burn_setting = "burn.steady";  // present if the site allows no swings of load

}  // namespace sanity::inline core
