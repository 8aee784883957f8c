#include "base/files.hpp"

#include <unistd.h>

#include <gtest/gtest.h>

#include "tests/support/scratch.hpp"

namespace sanity {
namespace {

TEST(Files, ReplacingAFileFollowsNoLinkUnderItsNameOrItsDrafts) {
  const Scratch scratch;
  const auto precious = scratch.write("precious", "kept");
  const auto file = scratch.path() / "certificate.json";
  std::filesystem::create_symlink(precious, file);
  std::filesystem::create_symlink(precious, file.string() + "." + std::to_string(getpid()));

  replace_file(file, "new");

  EXPECT_EQ(read_file(precious), "kept");
  EXPECT_EQ(read_file(file), "new\n");
}

}  // namespace
}  // namespace sanity
