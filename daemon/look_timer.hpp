// When one passive check is due: at once for news, and otherwise as often as a share of a core pays for.
#pragma once

#include <optional>

#include "daemon/rate_limit.hpp"

namespace sanity::daemon {

enum class News : std::uint8_t { none, minor, grave };

class LookTimer {
 public:
  // With no `share`, it looks only for news.
  explicit LookTimer(double share = 0) : share_(share) {}

  void hear(News news) { news_ = std::max(news_, news); }

  // A true answer counts as the start of a look. The routine ones are for a node that has jobs.
  bool begins(Clock::time_point now, bool has_jobs) {
    if (!has_jobs || !routine_at_) routine_at_ = now + pause_;
    if (now < retry_at_) return false;
    const bool due = (share_ > 0 && now >= *routine_at_) || (news_ == News::grave && grave_.allows(now)) ||
                     (news_ == News::minor && minor_.allows(now));
    if (due) news_ = News::none;
    return due;
  }

  void ends(Clock::time_point now, Clock::duration cpu_time, bool is_done) {
    if (share_ > 0)
      pause_ = std::clamp<Clock::duration>(std::chrono::ceil<Clock::duration>(cpu_time / share_), least_pause,
                                           longest_pause);
    routine_at_ = now + pause_;
    if (is_done) return;
    hear(News::grave);
    retry_at_ = now + std::chrono::seconds(10);
  }

 private:
  static constexpr std::chrono::seconds least_pause{30};
  static constexpr std::chrono::hours longest_pause{1};

  double share_;
  News news_ = News::none;
  Clock::duration pause_ = least_pause;
  std::optional<Clock::time_point> routine_at_;
  Clock::time_point retry_at_ = Clock::time_point::min();
  // A broken device can log without end, and so can a job's own program.
  RateLimit grave_{10, std::chrono::seconds(10)};
  RateLimit minor_{3, std::chrono::minutes(1)};
};

}  // namespace sanity::daemon
