#include "slurm/job_output.hpp"

#include <unistd.h>

#include <fstream>

#include <gtest/gtest.h>

#include "base/files.hpp"
#include "tests/support/scratch.hpp"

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

TEST(KeptOutput, IsTheEndOfEachFileAndNoMoreOpenThanThat) {
  const Scratch folder;
  const fs::path log = folder.path() / "log";
  std::ofstream(log) << std::string(kept_output_bytes, 'x') << "Traceback";
  fs::permissions(log, fs::perms::owner_read | fs::perms::owner_write);
  const JobOutput output{.files = {log, "/dev/null", folder.path() / "missing"}, .uid = getuid()};
  keep_output(output, 2);

  const std::string copy = log.string() + ".try3";
  EXPECT_EQ(find_kept_output(output, 2), Lines{copy});
  EXPECT_EQ(fs::file_size(copy), kept_output_bytes);
  EXPECT_TRUE(read_file(copy).ends_with("xTraceback"));
  EXPECT_EQ(fs::status(copy).permissions(), fs::status(log).permissions());
}

}  // namespace
}  // namespace sanity::slurm
