#include "probes/checks/compute/word_errors.hpp"

#include <gtest/gtest.h>

#include <set>
#include <vector>

namespace sanity::probes {
namespace {

using kernels::patterns::WordPattern;

TEST(WordPattern, EveryBitIsWrittenBothWaysAndNoAddressLineAliases) {
  std::set<std::uint64_t> words{WordPattern(0).at(0)};
  for (unsigned line = 0; line < 40; ++line) {
    const std::uint64_t index = std::uint64_t{1} << line;
    EXPECT_TRUE(words.insert(WordPattern(0).at(index)).second);
    EXPECT_EQ(WordPattern(1).at(index), ~WordPattern(0).at(index));
    EXPECT_NE(WordPattern(2).at(index), WordPattern(0).at(index));
  }
}

TEST(WordError, NamesTheAddressAndTheBits) {
  const WordPattern pattern(1);
  std::vector<std::uint64_t> words(64);
  for (std::size_t index = 0; index < words.size(); ++index) words[index] = pattern.at(index);
  const auto error = [&] { return word_error(count_on_host(words, pattern), words.size()); };
  EXPECT_EQ(error(), std::nullopt);
  words[63] ^= 1U << 17U;
  EXPECT_EQ(error(), "bit 17 at offset 0x1f8");
  words[0] ^= 1U;
  EXPECT_EQ(error(), "bits 0x0000000000020001 in 2 words, the first at offset 0x0");
}

TEST(WordError, MemoryThatWasNotReadCannotPass) {
  EXPECT_EQ(word_error({}, 64), "the GPU checked 0 of 64 words");
}

}  // namespace
}  // namespace sanity::probes
