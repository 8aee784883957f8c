// Which of a rank's operations make a step, and what is timed in it.
#include "core/watch/steps.hpp"

#include <gmock/gmock.h>

namespace sanity {
namespace {

using testing::Each;
using testing::Field;
using testing::FloatNear;
using testing::IsEmpty;
using testing::Not;

struct Steps : testing::Test {
  // After so much work, a kernel that takes so long.
  void call(NcclCall kind, std::uint64_t bytes, double work, double kernel, bool is_seen = true) {
    const auto pass = [&](double seconds) { return now_ns += static_cast<std::uint64_t>(seconds * 1e9); };
    ++number;
    const std::uint64_t started = pass(work);
    const RankOperation operation{number,  0,       {{}, number, signature_of(kind, 1, bytes, 0)},
                                  started, started, pass(kernel)};
    if (!is_seen) return;
    finder.see_enqueued(operation);
    finder.see_finished(operation);
  }

  // A second each, with one bucket that is larger than the others.
  void train(int steps) {
    for (int step = 0; step < steps; ++step) {
      call(NcclCall::all_reduce, 8000, 0.4, 0.05);
      for (int bucket = 0; bucket < 5; ++bucket) call(NcclCall::all_reduce, 4000, 0.1, 0.01);
    }
  }

  StepFinder finder;
  std::uint64_t number = 0;
  std::uint64_t now_ns = 1'000'000'000;
};

auto takes(float StepTimes::* part, float seconds) {
  return Field(part, FloatNear(seconds, 1e-4F));
}

TEST_F(Steps, AStepIsSplitIntoWorkAndWaiting) {
  train(10);
  EXPECT_NEAR(finder.step_seconds(), 1, 1e-4);
  EXPECT_NEAR(finder.waiting_share(), 0.1, 1e-4);
  const std::vector<StepTimes> steps = finder.take_steps();
  EXPECT_EQ(steps.size(), 6);
  EXPECT_THAT(steps, Each(AllOf(takes(&StepTimes::working, 0.9F), takes(&StepTimes::waiting, 0.1F),
                                takes(&StepTimes::longest_work, 0.4F))));
  EXPECT_THAT(finder.take_steps(), IsEmpty());
}

TEST_F(Steps, LoggingDoesNotSetThePace) {
  for (int round = 0; round < 8; ++round) {
    train(10);
    call(NcclCall::all_reduce, 4, 0, 0);
  }
  EXPECT_NEAR(finder.step_seconds(), 1, 1e-4);
}

TEST_F(Steps, NorDoCheckpointsAtEvenIntervals) {
  for (int round = 0; round < 8; ++round) {
    train(100);
    call(NcclCall::all_gather, 1 << 20, 20, 1);
  }
  EXPECT_NEAR(finder.step_seconds(), 1, 1e-4);
}

TEST_F(Steps, TheLayersOfTheFirstPassAreNotCompared) {
  for (int layer = 0; layer < 80; ++layer) call(NcclCall::all_gather, 4000, 0.05, 0.05);
  EXPECT_THAT(finder.take_steps(), IsEmpty());
}

TEST_F(Steps, NorAreTheBucketsOfALongBackwardPassOnceOneHasEnded) {
  for (int step = 0; step < 3; ++step) {
    finder.take_steps();
    call(NcclCall::all_reduce, 8000, 2, 0.05);
    for (int bucket = 0; bucket < 40; ++bucket) call(NcclCall::all_reduce, 4000, 0.05, 0.05);
  }
  EXPECT_THAT(finder.take_steps(), IsEmpty());
}

TEST_F(Steps, OneAllReduceThatGoesOnRecurringIsAStep) {
  for (int step = 0; step < 110; ++step) call(NcclCall::all_reduce, 4000, 0.01, 0.01);
  EXPECT_THAT(finder.take_steps(), AllOf(Not(IsEmpty()), Each(takes(&StepTimes::longest_work, 0.01F))));
}

TEST_F(Steps, LayersThatAreFetchedAheadAreTimedFromStartToStart) {
  for (int step = 0; step < 10; ++step) {
    for (int layer = 0; layer < 20; ++layer) call(NcclCall::all_gather, 4000, 0.01, 0.04);
    call(NcclCall::reduce_scatter, 4000, 0.01, 0.04);
  }
  EXPECT_THAT(finder.take_steps(), AllOf(Not(IsEmpty()), Each(takes(&StepTimes::longest_work, 3 * 0.05F))));
}

TEST_F(Steps, AStepWithAnOperationThatWasMissedIsLeftOut) {
  train(10);
  finder.take_steps();
  call(NcclCall::all_reduce, 4000, 5, 0.01, false);
  train(3);
  const std::vector<StepTimes> steps = finder.take_steps();
  EXPECT_EQ(steps.size(), 2);
  EXPECT_THAT(steps, Each(takes(&StepTimes::working, 0.9F)));
}

TEST_F(Steps, ANewPatternTakesOverFromOneThatHasEnded) {
  train(10);
  for (int step = 0; step < 100; ++step) call(NcclCall::broadcast, 2000, 0.2, 0.05);
  EXPECT_NEAR(finder.step_seconds(), 0.25, 1e-4);
}

TEST_F(Steps, SizesThatChangeWithTheDataDoNotHideTheStep) {
  for (int step = 0; step < 100; ++step) {
    for (int layer = 0; layer < 99; ++layer) call(NcclCall::send, 10'000 + number, 0.01, 0);
    call(NcclCall::all_reduce, 4000, 0, 0.01);
  }
  EXPECT_NEAR(finder.step_seconds(), 1, 1e-4);
  EXPECT_EQ(finder.take_steps().size(), 16);
}

}  // namespace
}  // namespace sanity
