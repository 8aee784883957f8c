#include "probes/checks/compute/instruction_vote.hpp"

#include <gmock/gmock.h>

namespace sanity::probes {
namespace {

class Instructions : public testing::Test {
 protected:
  Instructions() {
    for (std::uint64_t sm = 0; sm < 16; ++sm)
      blocks.push_back({2 * sm, kernels::instruction_test_threads, {1, 2, 3, 4, 5, 6}});
  }

  Measurement voted(std::size_t sms = 16) const {
    InstructionVote vote(sms);
    vote.add({kernels::Opcode::wgmma, kernels::NumberType::fp8_e4m3}, blocks);
    const WorkOrder order;
    Probe probe(order, "sdc", {});
    probe.verified();
    vote.conclude(probe);
    return probe.result;
  }

  std::vector<kernels::SmDigests> blocks;
};

TEST_F(Instructions, SmsThatAgreePassAndAreCovered) {
  EXPECT_EQ(voted().outcome, Outcome::verified);
  EXPECT_THAT(voted().covered.instructions, testing::ElementsAre("fp8-e4m3 wgmma"));
}

TEST_F(Instructions, AnSmThatDiffersIsNamedWithItsInstructionAndValues) {
  blocks[0].by_values[5] = 0;
  const Measurement found = voted();
  EXPECT_EQ(found.outcome, Outcome::wrong);
  EXPECT_EQ(found.detail, "SM 0 in fp8-e4m3 wgmma, with subnormal values");
  EXPECT_EQ(found.failed_test, "fp8-e4m3 wgmma");
  EXPECT_EQ(found.follows, Follows::sm);
  EXPECT_THAT(found.covered.instructions, testing::IsEmpty());
}

TEST_F(Instructions, SmsThatAllDifferAreAFaultOfNoOneSm) {
  for (kernels::SmDigests& block : blocks) block.by_values[0] = 100 + block.sm;
  EXPECT_EQ(voted().outcome, Outcome::wrong);
  EXPECT_EQ(voted().follows, Follows::intermittent);
}

TEST_F(Instructions, WorkThatWasNotDoneCannotPass) {
  EXPECT_EQ(voted(17).detail, "only 16 of 17 SMs could be reached with fp8-e4m3 wgmma");
  EXPECT_EQ(voted(17).outcome, Outcome::checker_error);
  for (kernels::SmDigests& block : blocks) block.by_values = {};
  EXPECT_EQ(voted().detail, "fp8-e4m3 wgmma gave the same results for other operands");
  blocks[3].threads_done = 0;
  EXPECT_EQ(voted().outcome, Outcome::wrong);
}

}  // namespace
}  // namespace sanity::probes
