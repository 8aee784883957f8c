#include "kernels/patterns.hpp"

#include <gtest/gtest.h>

#include <bit>

namespace sanity::kernels::patterns {
namespace {

TEST(Patterns, EveryFlippedBitOfAnExactElementChangesItsChecksumTerm) {
  for (const float element : {0.0F, 1.0F, -1.0F, 4313.0F, -7'872'512.0F}) {
    for (unsigned bit = 0; bit < 32; ++bit) {
      const auto flipped = std::bit_cast<float>(std::bit_cast<std::uint32_t>(element) ^ (1U << bit));
      EXPECT_EQ(checksum_term(flipped) == checksum_term(element), flipped == element) << element << ", bit " << bit;
    }
  }
}

TEST(Patterns, ADigestNoticesWordsThatChangePlaces) {
  EXPECT_NE(digest_term(5, 0) + digest_term(9, 1), digest_term(9, 0) + digest_term(5, 1));
}

TEST(Patterns, SharesAddUpExactlyInSinglePrecisionAtAnyScale) {
  for (const int ranks : {2, 3, 8, 17, 1000, 32'768}) {
    const Summands summands(ranks, 3);
    for (std::uint64_t index = 0; index < 200; ++index) {
      float sum = 0;
      for (int rank = 0; rank < ranks; ++rank) sum += summands.share(rank, index);
      ASSERT_EQ(sum, summands.sum(index)) << ranks << " ranks";
      ASSERT_LE(sum, 0x1p24F);
    }
  }
}

TEST(Patterns, SharesDependOnRankPositionAndIteration) {
  const float share = Summands(4, 0).share(0, 0);
  EXPECT_NE(share, Summands(4, 0).share(1, 0));
  EXPECT_NE(share, Summands(4, 0).share(0, 1));
  EXPECT_NE(share, Summands(4, 1).share(0, 0));
}

}  // namespace
}  // namespace sanity::kernels::patterns
