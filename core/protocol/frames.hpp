// Slurm passes on a task's output in whole lines only up to 1024 bytes, so what a node says goes in frames, each on a
// line of its own: "@sanity NODE MARKTEXT".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sanity::inline core {

constexpr char frame_continues = '+';
constexpr char frame_ends = '.';
constexpr char frame_is_live = '*';  // a whole line, from a worker that is still running
constexpr char still_working = '~';

struct Frame {
  std::string node;
  char mark = still_working;
  std::string text;

  std::string line() const;
};

std::vector<Frame> cut_into_frames(const std::string& node, std::string_view text);

// Nothing for any other line, such as srun's own.
std::optional<Frame> parse_frame(std::string_view line);

}  // namespace sanity::inline core
