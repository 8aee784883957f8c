#include "tools/certify/drain_choice.hpp"

#include <gmock/gmock.h>

namespace sanity::certify {
namespace {

using testing::HasSubstr;

class ChoosingDrains : public testing::Test {
 protected:
  ChoosingDrains() {
    for (const char* name : {"n1", "n2", "n3", "n4", "n5", "n6"}) certificate.nodes.push_back({.name = name});
  }

  void convict(const std::string& node, const std::string& check, Verdict verdict = Verdict::fault) {
    certificate.convictions.push_back({.check = check, .node = node, .verdict = verdict, .detail = "is bad"});
  }

  std::string drained() {
    choice = choose_drains(certificate, plan);
    Names nodes;
    for (const Drain& drain : choice.drains) nodes.push_back(drain.node);
    return join(nodes, " ");
  }

  Certificate certificate{.job = "7"};
  Plan plan{.mode = Mode::enforce};
  DrainChoice choice;
};

TEST_F(ChoosingDrains, TheReasonIsTheGravestFinding) {
  convict("n2", "burn", Verdict::slow);
  convict("n2", "gpu");
  ASSERT_EQ(drained(), "n2");
  EXPECT_EQ(choice.drains[0].reason, "sanity: gpu is bad, +1 more (certify, job 7)");
  EXPECT_EQ(choice.obstacle, "");
}

TEST_F(ChoosingDrains, WhatTheSiteOnlyObservesDrainsNothing) {
  convict("n1", "burn");
  convict("n2", "gpu");
  plan.observed = {"burn"};
  EXPECT_EQ(drained(), "n2");
  EXPECT_EQ(choice.obstacle, "burn only observes");
  EXPECT_EQ(choice.would_drain, Names{"n1"});
  plan.mode = Mode::observe;
  EXPECT_EQ(drained(), "");
  EXPECT_EQ(choice.would_drain, (Names{"n1", "n2"}));
}

TEST_F(ChoosingDrains, ARunThatDidNotFinishDrainsNothing) {
  convict("n1", "burn");
  certificate.unfinished = "it was interrupted";
  EXPECT_EQ(drained(), "");
}

TEST_F(ChoosingDrains, NearlyAllIsOfTheNodesThatTookPart) {
  for (const char* node : {"n1", "n2", "n3"}) convict(node, "burn", Verdict::slow);
  EXPECT_EQ(drained(), "n1 n2 n3");
  for (const int index : {3, 4, 5}) certificate.nodes[index].lost = "it took no part";
  EXPECT_EQ(drained(), "");
  EXPECT_THAT(choice.obstacle, HasSubstr("nearly all"));
}

}  // namespace
}  // namespace sanity::certify
