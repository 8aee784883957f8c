#include "core/protocol/frames.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

TEST(Pieces, ATextOfAnyLengthArrivesWholeInLinesThatSlurmKeepsWhole) {
  for (const std::size_t length : {0, 1, 699, 700, 701, 1400, 5000}) {
    const std::string sent(length, ' ');
    std::string heard;
    std::string marks;
    for (const Piece& piece : cut_into_pieces("gpu017", sent)) {
      const std::string line = piece.line();
      EXPECT_LT(line.size(), 1024U);
      const Piece parsed = parse_piece(line.substr(0, line.size() - 1)).value();
      EXPECT_EQ(parsed.node, "gpu017");
      heard += parsed.text;
      marks += parsed.mark;
    }
    EXPECT_EQ(heard, sent);
    EXPECT_EQ(marks, std::string(marks.size() - 1, piece_continues) + piece_ends);
  }
}

TEST(Pieces, OtherLinesAreNone) {
  for (const char* line : {"", "srun: error: n1: task 0: Killed", "@sanity ", "@sanity n1", "@sanity n1 "}) {
    EXPECT_FALSE(parse_piece(line)) << line;
  }
}

}  // namespace
}  // namespace sanity
