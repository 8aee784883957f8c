#include "base/text.hpp"

#include <gmock/gmock.h>

#include "tests/support/refusal.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr auto actions = std::to_array<std::string_view>({"requeue", "stop", "carry-on"});

TEST(Text, SplitTrimsAndDropsEmptyParts) {
  EXPECT_THAT(split(" a ,, b c;\r\n", ",;"), ElementsAre("a", "b c"));
}

TEST(Text, PrintableIsOneLineOfAsciiWithinItsLimit) {
  EXPECT_EQ(printable("a\nb\x1b[2J\xff", 20), "a b?[2J?");
  EXPECT_EQ(printable("0123456789", 10), "0123456789");
  EXPECT_EQ(printable("0123456789", 9), "012345...");
}

TEST(Choice, CaseSpacesHyphensAndUnderscoresDoNotMatter) {
  for (const char* typed : {"carry-on", " Carry On ", "CARRY_ON", "carryon"}) {
    EXPECT_EQ(choose("action", typed, actions), 2U) << typed;
  }
}

TEST(Choice, ANearMissGetsASuggestionAndAFarOneOnlyTheChoices) {
  EXPECT_EQ(refusal([] { choose("action", "requue", actions); }),
            "unknown action 'requue'. Did you mean 'requeue'? Valid choices: requeue, stop, carry-on.");
  EXPECT_EQ(refusal([] { choose("action", "explode", actions); }),
            "unknown action 'explode'. Valid choices: requeue, stop, carry-on.");
}

TEST(Choice, OfEquallyNearOnesAWordCutShortWinsAndOtherwiseAllAreNamed) {
  const auto answer = [](const char* typed) {
    return refusal([&] { choose("action", typed, std::to_array<std::string_view>({"status", "on", "off"})); });
  };
  EXPECT_EQ(answer("of"), "unknown action 'of'. Did you mean 'off'? Valid choices: status, on, off.");
  EXPECT_EQ(answer("onf"), "unknown action 'onf'. Did you mean 'on' or 'off'? Valid choices: status, on, off.");
  EXPECT_EQ(answer("up"), "unknown action 'up'. Valid choices: status, on, off.");
}

TEST(Duration, SlurmsSyntaxMeansWhatItDoesInSlurm) {
  EXPECT_EQ(parse_duration("5"), 5min);
  EXPECT_EQ(parse_duration("5:30"), 5min + 30s);
  EXPECT_EQ(parse_duration("01:02:03"), 1h + 2min + 3s);
  EXPECT_EQ(parse_duration("1-2"), 26h);
  EXPECT_EQ(parse_duration("1-2:03"), 26h + 3min);
  EXPECT_EQ(parse_duration("1-2:03:04"), 26h + 3min + 4s);
}

TEST(Duration, UnitsMayBeSpacedOrCapital) {
  EXPECT_EQ(parse_duration("90s"), 90s);
  EXPECT_EQ(parse_duration(" 5 Min "), 5min);
  EXPECT_EQ(parse_duration("2H"), 2h);
}

TEST(Duration, NonsenseZeroAndOverflowAreRefused) {
  for (const char* typed : {"", "0", "0s", "-5", "1.5h", "5x", "1:2:3:4", "1:", "366d", "999999999999d",
                            "999999999999-0", "99999999999999999999"}) {
    EXPECT_THAT(refusal([&] { parse_duration(typed); }), HasSubstr("is not a time")) << typed;
  }
}

TEST(Size, SuffixesAreBinary) {
  constexpr std::int64_t max = std::int64_t{8} << 30;
  EXPECT_EQ(parse_size("4096", 1024, max), 4096);
  EXPECT_EQ(parse_size("64M", 1024, max), 64 << 20);
  EXPECT_EQ(parse_size("8 GiB", 1024, max), max);
  for (const char* typed : {"1T", "1099511627776"}) EXPECT_EQ(parse_size(typed, 1024, max << 7), max << 7);
  for (const char* typed : {"1023", "9G", "1.5G", "M", "999999999999G"}) {
    EXPECT_THAT(refusal([&] { parse_size(typed, 1024, max); }), HasSubstr("from 1K to 8G")) << typed;
  }
}

TEST(Integer, BothBoundsAreIncludedAndNothingMayFollow) {
  EXPECT_EQ(parse_integer("1", 1, 10), 1);
  EXPECT_EQ(parse_integer(" 10 ", 1, 10), 10);
  for (const char* typed : {"0", "11", "-1", "3x", "3.0", ""}) {
    EXPECT_THAT(refusal([&] { parse_integer(typed, 1, 10); }), HasSubstr("from 1 to 10")) << typed;
  }
}

}  // namespace
}  // namespace sanity
