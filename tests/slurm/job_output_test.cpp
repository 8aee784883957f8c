#include "slurm/job_output.hpp"

#include <gtest/gtest.h>

namespace sanity::slurm {
namespace {

std::string expanded(std::string_view pattern) {
  return expand_output_pattern(pattern, {{'j', "42"}, {'x', "%j"}, {'u', "me"}});
}

TEST(OutputPattern, NumbersArePaddedAndNamesAreNot) {
  EXPECT_EQ(expanded("%5u/%4j-%j.out"), "me/0042-42.out");
  EXPECT_EQ(expanded("%99999999999999999999j"), "0000000042");
}

TEST(OutputPattern, AJobsNameIsNotExpandedAgain) {
  EXPECT_EQ(expanded("%x.out"), "%j.out");
}

TEST(OutputPattern, OtherPercentSignsStay) {
  EXPECT_EQ(expanded("100%% %q %7 %"), "100% %q %7 %");
  EXPECT_EQ(expanded("a\\-%j"), "a-%j");
}

}  // namespace
}  // namespace sanity::slurm
