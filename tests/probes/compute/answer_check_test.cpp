#include "probes/checks/compute/answer_check.hpp"

#include <gtest/gtest.h>

namespace sanity::probes {
namespace {

class Sdc : public testing::Test {
 protected:
  // Four SMs, numbered with gaps, hand in two right sheets each.
  Sdc() {
    for (std::size_t index = 0; index < all_answers.size(); ++index) all_answers[index].sm = index % 4 * 2;
  }

  std::string verdict(std::size_t sms = 4) const {
    AnswerCheck answer_check;
    answer_check.mark(all_answers, model);
    const WorkOrder order;
    Probe probe(order, "sdc", {});
    answer_check.conclude(probe, sms);
    return std::string(name_of(probe.result.outcome)) + ": " + probe.result.detail;
  }

  static std::uint64_t& answer(kernels::known_answers::Answers& answers, kernels::known_answers::Unit unit) {
    return answers.answers.at(static_cast<int>(unit));
  }

  kernels::known_answers::Answers model{.threads_done = kernels::known_answers::threads, .answers = {1, 2, 3, 4, 5, 6}};
  std::vector<kernels::known_answers::Answers> all_answers = std::vector(8, model);
};

TEST_F(Sdc, APassSaysHowManySmsWereCovered) {
  EXPECT_EQ(verdict(), "verified: 4 of 4 SMs gave the known answers");
}

TEST_F(Sdc, AnSmThatGotNoBlockIsNoPass) {
  EXPECT_EQ(verdict(5), "checker-error: only 4 of 5 SMs could be reached");
}

TEST_F(Sdc, OneWrongAnswerNamesItsSmAndUnit) {
  answer(all_answers[3], kernels::known_answers::Unit::fp64) ^= 1U;
  EXPECT_EQ(verdict(), "wrong: SM 6 in fp64");
  answer(all_answers[1], kernels::known_answers::Unit::tensor) ^= 1U;
  EXPECT_EQ(verdict(), "wrong: SM 2 in tensor cores, and 1 more of 4 SMs");
}

TEST_F(Sdc, TheOtherSmsDecideTheBitsOfSpecialFunctions) {
  for (kernels::known_answers::Answers& answers : all_answers)
    answer(answers, kernels::known_answers::Unit::special_bits) = 99;
  EXPECT_EQ(verdict(), "verified: 4 of 4 SMs gave the known answers");
  answer(all_answers[0], kernels::known_answers::Unit::special_bits) = 98;
  EXPECT_EQ(verdict(), "wrong: SM 0 in special functions");
}

TEST_F(Sdc, WhenAllSmsAreWrongAlikeTheCheckIsSuspected) {
  answer(model, kernels::known_answers::Unit::fp32) ^= 1U;
  EXPECT_EQ(verdict(), "checker-error: all SMs agree with each other, but not with the host, in fp32");
}

TEST_F(Sdc, AKernelThatDidNothingCannotPass) {
  all_answers.assign(8, {});
  EXPECT_EQ(verdict(), "wrong: 8 blocks did not finish");
}

TEST(SdcModel, EachRoundHasOtherAnswers) {
  const kernels::known_answers::Answers first = reference_answers(0, 1024);
  const kernels::known_answers::Answers second = reference_answers(1, 1024);
  for (int unit = 0; unit < static_cast<int>(kernels::known_answers::Unit::special); ++unit) {
    EXPECT_NE(first.answers.at(unit), second.answers.at(unit)) << unit;
  }
}

}  // namespace
}  // namespace sanity::probes
