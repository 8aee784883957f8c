#include "core/protocol/frames.hpp"

#include <fmt/format.h>

namespace sanity {
namespace {

constexpr std::string_view piece_lead = "@sanity ";
constexpr std::size_t max_piece_bytes = 700;

}  // namespace

std::string Piece::line() const {
  return fmt::format("{}{} {}{}\n", piece_lead, node, mark, text);
}

std::vector<Piece> cut_into_pieces(const std::string& node, std::string_view text) {
  std::vector<Piece> pieces;
  for (; text.size() > max_piece_bytes; text.remove_prefix(max_piece_bytes)) {
    pieces.push_back({node, piece_continues, std::string(text.substr(0, max_piece_bytes))});
  }
  pieces.push_back({node, piece_ends, std::string(text)});
  return pieces;
}

std::optional<Piece> parse_piece(std::string_view line) {
  if (!line.starts_with(piece_lead)) return std::nullopt;
  line.remove_prefix(piece_lead.size());
  const auto space = line.find(' ');
  if (space == std::string_view::npos || space + 1 == line.size()) return std::nullopt;
  return Piece{std::string(line.substr(0, space)), line[space + 1], std::string(line.substr(space + 2))};
}

}  // namespace sanity
