#include "base/dates.hpp"

#include <gtest/gtest.h>

#include "base/text.hpp"

namespace sanity {
namespace {

constexpr std::int64_t first_of_march = 1'772'323'200;  // 2026, in UTC

TEST(Since, TakesADateOrALengthAsPeopleTypeThem) {
  const std::int64_t now = first_of_march + 86'400;
  for (const char* typed :
       {"2026-03-01Z", " 2026-03-01t00:00z\r\n", "2026-03-01 00:00:00Z", "1772323200", "1d", "24 Hours"})
    EXPECT_EQ(parse_since(typed, now), first_of_march) << typed;
  EXPECT_EQ(parse_since("2w", now), now - 14L * 86'400);
  EXPECT_EQ(parse_since("3y", now), now - 3L * 365 * 86'400);
  EXPECT_EQ(format_date(parse_since("2026-02-03T04:05", now)), "2026-02-03 04:05");
}

TEST(Since, RefusesWhatIsAmbiguousImpossibleOrToCome) {
  for (const char* typed : {"", "30", "03-01", "26-02-01", "2026-02-30", "2027-01-01", "11y", "-1d", "yesterday"})
    EXPECT_THROW(parse_since(typed, first_of_march), InputError) << typed;
}

}  // namespace
}  // namespace sanity
