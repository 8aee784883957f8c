// How much of a stack is shown.
#pragma once

#include "base/text.hpp"

namespace sanity::daemon {

constexpr std::size_t most_shown_frames = 24;
constexpr std::size_t most_frame_bytes = 160;

inline void cut_to_limits(Lines& lines) {
  if (lines.size() > most_shown_frames) lines.resize(most_shown_frames);
  for (std::string& line : lines) line = printable(line, most_frame_bytes);
}

}  // namespace sanity::daemon
