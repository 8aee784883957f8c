#include "probes/checks/compute/answer_check.hpp"

#include <gtest/gtest.h>

namespace sanity {
namespace {

class Sdc : public testing::Test {
 protected:
  // Four SMs, numbered with gaps, hand in two right sheets each.
  Sdc() {
    for (std::size_t index = 0; index < sheets.size(); ++index) sheets[index].sm = index % 4 * 2;
  }

  std::string verdict(std::size_t sms = 4) const {
    Marking marking;
    marking.mark(sheets, model);
    const WorkOrder order;
    Probe probe(order, "sdc", {});
    marking.conclude(probe, sms);
    return std::string(name_of(probe.result.outcome)) + ": " + probe.result.detail;
  }

  static std::uint64_t& answer(exam::Sheet& sheet, exam::Unit unit) { return sheet.answers.at(static_cast<int>(unit)); }

  exam::Sheet model{.threads_done = exam::threads, .answers = {1, 2, 3, 4, 5, 6}};
  std::vector<exam::Sheet> sheets = std::vector(8, model);
};

TEST_F(Sdc, APassSaysHowManySmsWereCovered) {
  EXPECT_EQ(verdict(), "verified: 4 of 4 SMs gave the known answers");
}

TEST_F(Sdc, AnSmThatGotNoBlockIsNoPass) {
  EXPECT_EQ(verdict(5), "checker-error: only 4 of 5 SMs could be reached");
}

TEST_F(Sdc, OneWrongAnswerNamesItsSmAndUnit) {
  answer(sheets[3], exam::Unit::fp64) ^= 1U;
  EXPECT_EQ(verdict(), "wrong: SM 6 in fp64");
  answer(sheets[1], exam::Unit::tensor) ^= 1U;
  EXPECT_EQ(verdict(), "wrong: SM 2 in tensor cores, and 1 more of 4 SMs");
}

TEST_F(Sdc, TheOtherSmsDecideTheBitsOfSpecialFunctions) {
  for (exam::Sheet& sheet : sheets) answer(sheet, exam::Unit::special_bits) = 99;
  EXPECT_EQ(verdict(), "verified: 4 of 4 SMs gave the known answers");
  answer(sheets[0], exam::Unit::special_bits) = 98;
  EXPECT_EQ(verdict(), "wrong: SM 0 in special functions");
}

TEST_F(Sdc, WhenAllSmsAreWrongAlikeTheCheckIsSuspected) {
  answer(model, exam::Unit::fp32) ^= 1U;
  EXPECT_EQ(verdict(), "checker-error: all SMs agree with each other, but not with the host, in fp32");
}

TEST_F(Sdc, AKernelThatDidNothingCannotPass) {
  sheets.assign(8, {});
  EXPECT_EQ(verdict(), "wrong: 8 blocks did not finish");
}

TEST(SdcModel, EachRoundHasOtherAnswers) {
  const exam::Sheet first = model_sheet(0, 1024);
  const exam::Sheet second = model_sheet(1, 1024);
  for (int unit = 0; unit < static_cast<int>(exam::Unit::special); ++unit) {
    EXPECT_NE(first.answers.at(unit), second.answers.at(unit)) << unit;
  }
}

}  // namespace
}  // namespace sanity
