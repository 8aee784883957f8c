#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Slurm passes on a task's output in whole lines only up to 1024 bytes, so what a node says goes in pieces, each on a
// line of its own: "@sanity NODE MARKTEXT".
namespace sanity {

constexpr char piece_continues = '+';
constexpr char piece_ends = '.';
constexpr char still_working = '~';

struct Piece {
  std::string node;
  char mark = still_working;
  std::string text;

  std::string line() const;
};

std::vector<Piece> cut_into_pieces(const std::string& node, std::string_view text);

// Nothing for any other line, such as srun's own.
std::optional<Piece> parse_piece(std::string_view line);

}  // namespace sanity
