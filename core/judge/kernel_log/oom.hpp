// The kernel's note of a process that it killed at a control group's memory limit.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sanity::inline core {

struct OomKill {
  std::uint32_t job = 0;  // 0 if the group's path names none, as under Slurm 26.05
  std::uint32_t uid = 0;
};

// Nothing for any other message, or for a kill outside Slurm's steps.
std::optional<OomKill> parse_oom_kill(std::string_view message);

}  // namespace sanity::inline core
