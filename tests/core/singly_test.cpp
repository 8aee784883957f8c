#include <gmock/gmock.h>

#include "tests/support/fleet.hpp"

namespace sanity {
namespace {

// Four nodes of one GPU, which run resnet in whatever teams they are given.
struct Trainers {
  Names nodes = {"n1", "n2", "n3", "n4"};
  // Changes a node's view and its GPU's own measurement, in the round of this number.
  std::function<void(int round, Measurement& view, Measurement& own)> on_n3 = [](int, Measurement&, Measurement&) {};
  int rounds = 0;

  RunTeams runner() {
    return [this](const std::vector<Names>& teams) {
      ++rounds;
      Measurements all;
      for (const Names& team : teams) {
        for (const std::string& node : team) {
          Measurement view{.check = "resnet",
                           .node = node,
                           .device = {DeviceKind::cuda, "gpu0", "H100"},
                           .outcome = Outcome::verified,
                           .figures = {{"tflops", 100}}};
          Measurement own = view;
          own.own = true;
          own.digest = "1234";
          if (node == "n3") on_n3(rounds, view, own);
          all.insert(all.end(), {own, view});
        }
      }
      return all;
    };
  }
  BlameResult singly() { return examine_singly(nodes, {}, runner()); }
};

TEST(Singly, HealthyNodesRunOnce) {
  const BlameResult result = Trainers().singly();
  EXPECT_EQ(overall(result.findings), Verdict::pass);
  EXPECT_EQ(result.findings.size(), 4);
  EXPECT_EQ(result.rounds, 1);
}

TEST(Singly, AStragglerIsConvictedOnlyIfItIsSlowTwice) {
  for (const int slow_rounds : {1, 2}) {
    Trainers trainers{.on_n3 = [&](int round, Measurement&, Measurement& own) {
      if (round <= slow_rounds) own.figures["tflops"] = 83;
    }};
    EXPECT_EQ(convicted_in(trainers.singly()),
              slow_rounds == 2 ? std::set<std::string>{"n3"} : std::set<std::string>());
    EXPECT_EQ(trainers.rounds, 2);
  }
}

TEST(Singly, AStragglerIsExcusedIfItsHostHeldItUpInEitherRound) {
  for (const int held_up : {1, 2}) {
    Trainers trainers{.on_n3 = [&](int round, Measurement&, Measurement& own) {
      own.figures["tflops"] = 83;
      own.unconfirmed = round == held_up;
    }};
    EXPECT_THAT(convicted_in(trainers.singly()), testing::IsEmpty());
  }
}

TEST(Singly, TheOddOneOutIsConvicted) {
  Trainers trainers{.on_n3 = [](int, Measurement&, Measurement& own) { own.digest = "1235"; }};
  EXPECT_THAT(convicted_in(trainers.singly()), testing::ElementsAre("n3"));
}

TEST(Singly, AHangIsAFaultUnlessTheGpuWasShared) {
  for (const bool shared : {false, true}) {
    Trainers trainers{.on_n3 = [&](int, Measurement& view, Measurement&) {
      view.outcome = Outcome::hung;
      view.shared = shared;
    }};
    EXPECT_EQ(convicted_in(trainers.singly()).size(), shared ? 0 : 1);
  }
}

TEST(Singly, InPairsADevicesOwnWrongResultConvictsItAndItsLowFigureDoesNot) {
  Trainers wrong{.on_n3 = [](int, Measurement&, Measurement& own) { own.outcome = Outcome::wrong; }};
  EXPECT_THAT(convicted_in(investigate(wrong.nodes, {}, {}, wrong.runner())), testing::ElementsAre("n3"));

  Trainers sluggish{.on_n3 = [](int, Measurement&, Measurement& own) { own.figures["tflops"] = 10; }};
  EXPECT_EQ(overall(investigate(sluggish.nodes, {}, {}, sluggish.runner()).findings), Verdict::pass);
}

}  // namespace
}  // namespace sanity
