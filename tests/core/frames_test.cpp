#include "core/protocol/frames.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

TEST(Frames, ATextOfAnyLengthArrivesWholeInLinesThatSlurmKeepsWhole) {
  for (const std::size_t length : {0, 1, 699, 700, 701, 1400, 5000}) {
    const std::string sent(length, ' ');
    std::string heard;
    std::string marks;
    for (const Frame& frame : cut_into_frames("gpu017", sent)) {
      const std::string line = frame.line();
      EXPECT_LT(line.size(), 1024U);
      const Frame parsed = parse_frame(line.substr(0, line.size() - 1)).value();
      EXPECT_EQ(parsed.node, "gpu017");
      heard += parsed.text;
      marks += parsed.mark;
    }
    EXPECT_EQ(heard, sent);
    EXPECT_EQ(marks, std::string(marks.size() - 1, frame_continues) + frame_ends);
  }
}

TEST(Frames, OtherLinesAreNone) {
  for (const char* line : {"", "srun: error: n1: task 0: Killed", "@sanity ", "@sanity n1", "@sanity n1 "}) {
    EXPECT_FALSE(parse_frame(line)) << line;
  }
}

}  // namespace
}  // namespace sanity
