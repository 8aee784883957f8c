#include "core/protocol/frames.hpp"

#include <fmt/format.h>

namespace sanity::inline core {
namespace {

constexpr std::string_view frame_lead = "@sanity ";
constexpr std::size_t max_frame_bytes = 700;

}  // namespace

std::string Frame::line() const {
  return fmt::format("{}{} {}{}\n", frame_lead, node, mark, text);
}

std::vector<Frame> cut_into_frames(const std::string& node, std::string_view text) {
  std::vector<Frame> frames;
  for (; text.size() > max_frame_bytes; text.remove_prefix(max_frame_bytes)) {
    frames.push_back({node, frame_continues, std::string(text.substr(0, max_frame_bytes))});
  }
  frames.push_back({node, frame_ends, std::string(text)});
  return frames;
}

std::optional<Frame> parse_frame(std::string_view line) {
  if (!line.starts_with(frame_lead)) return std::nullopt;
  line.remove_prefix(frame_lead.size());
  const auto space = line.find(' ');
  if (space == std::string_view::npos || space + 1 == line.size()) return std::nullopt;
  return Frame{std::string(line.substr(0, space)), line[space + 1], std::string(line.substr(space + 2))};
}

}  // namespace sanity::inline core
