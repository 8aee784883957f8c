// A token bucket: so many things at once, and then one for each period.
#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace sanity::daemon {

class RateLimit {
 public:
  constexpr RateLimit(int burst, Clock::duration period) : slack_((burst - 1) * period), period_(period) {}

  // Takes one if there is any.
  bool allows(Clock::time_point now) {
    if (full_at_ > now + slack_) return false;
    full_at_ = std::max(full_at_, now) + period_;
    return true;
  }

  bool is_full(Clock::time_point now) const { return full_at_ <= now; }

 private:
  Clock::duration slack_;
  Clock::duration period_;
  Clock::time_point full_at_ = Clock::time_point::min();
};

}  // namespace sanity::daemon
