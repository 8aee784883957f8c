// From the requeue until the job runs again, on a clock that only the follower's sleep moves.
#include "tests/engine/a_job.hpp"

namespace sanity::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Pair;

class ARestart : public AJob {
 protected:
  ARestart() {
    for (const std::string& node : slurm.the_job.nodes) slurm.nodes[node].unused = false;
  }

  void fill_cluster() {
    for (auto& [name, state] : slurm.nodes) state.unused = false;
  }

  void fail_on_n2() {
    slurm.hardware.gpus["n2"] = Ailment::wrong;
    pass_prolog("n2");
  }

  // Slurm does each of these things at that time after the requeue. Returns when the follower ended.
  Clock::duration follow(std::map<Clock::duration, std::function<void()>> events) {
    Clock::duration passed{};
    const auto sleep = [&](Clock::duration length) {
      passed += length;
      ASSERT_LT(passed, step.restart.value().longest());
      for (; !events.empty() && events.begin()->first <= passed; events.erase(events.begin())) events.begin()->second();
    };
    follow_restart(slurm, step.restart.value(), {[&] { return Clock::time_point(passed); }, sleep});
    EXPECT_THAT(events, IsEmpty());
    return passed;
  }

  std::function<void()> becomes(const char* state) {
    return [this, state] { slurm.the_job.state = state; };
  }
};

TEST_F(ARestart, WaitsForTheCleanUpAndThreeSecondsBehindAFence) {
  fail_on_n2();
  EXPECT_THAT(slurm.reserved, ElementsAre(Pair("sanity-fence-7-1", Names{"n1", "n3", "n4"})));
  slurm.the_job.state = "COMPLETING";
  follow({{5s, becomes("PENDING")},
          {7750ms,
           [&] {
             EXPECT_EQ(slurm.begins_in, 120s);
             EXPECT_THAT(slurm.reserved.at("sanity-fence-7-1"), ElementsAre("n1", "n3", "n4", "n5", "n6", "n7", "n8"));
           }},
          {8250ms,
           [&] {
             EXPECT_EQ(slurm.begins_in, 0s);
             EXPECT_THAT(slurm.reserved, ElementsAre(Pair("sanity-hold-7-1", Names{"n1", "n3", "n4", "n2"})));
             EXPECT_EQ(slurm.the_job.reservation, "sanity-hold-7-1");
           }},
          {9s, becomes("RUNNING")}});
  EXPECT_THAT(slurm.reserved, IsEmpty());
  EXPECT_EQ(slurm.the_job.reservation + slurm.output, "");
}

TEST_F(ARestart, IsFollowedByOneOfTheNodesThatFailTogether) {
  const Job running = slurm.the_job;
  fail_on_n2();
  EXPECT_FALSE(begin_restart(slurm, step.restart.value().decision, running));
}

TEST_F(ARestart, HoldsNodesForTheSitesLimitAndSaysSo) {
  fill_cluster();
  fail_on_n2();
  const auto ended = follow({{9min, [&] { EXPECT_THAT(slurm.reserved, ElementsAre(Key("sanity-hold-7-1"))); }}});
  EXPECT_LE(ended, 10min + 2s);
  EXPECT_THAT(slurm.reserved, IsEmpty());
  EXPECT_THAT(slurm.output,
              HasSubstr("waits for 1 node to come free. It keeps its 3 healthy nodes for up to 10 minutes."));
  EXPECT_THAT(slurm.output, HasSubstr("has waited longer"));
}

TEST_F(ARestart, LeavesNothingReservedWhateverBecomesOfTheJobAndWhenever) {
  const std::vector<std::function<void()>> ends = {
      becomes("CANCELLED"), [&] { ++slurm.the_job.restart; }, [&] { slurm.the_job.state_reason = "JobHeldUser"; },
      [&] { slurm.the_job.state_reason = "QOSMaxGRESPerUser"; }, [&] { slurm.broken = {"job"}; }};
  fill_cluster();
  const Job fresh = slurm.the_job;
  for (const auto& end : ends) {
    for (const Clock::duration when : {1s, 60s}) {
      slurm.the_job = fresh;
      slurm.broken = {};
      fail_on_n2();
      EXPECT_LE(follow({{when, end}}), when + 25s);
      EXPECT_THAT(slurm.reserved, IsEmpty());
    }
  }
}

TEST_F(ARestart, IsPromptEvenIfNoNodeCanBeHeld) {
  const Job fresh = slurm.the_job;
  for (const char* call : {"reserve", "put_in_reservation", "usable_nodes"}) {
    slurm.the_job = fresh;
    slurm.broken = {call};
    slurm.begins_in.reset();
    fail_on_n2();
    follow({{3500ms, [&] { EXPECT_EQ(slurm.begins_in, 0s) << call; }}, {4s, becomes("RUNNING")}});
    EXPECT_THAT(slurm.reserved, IsEmpty()) << call;
  }
}

TEST_F(ARestart, ReservesNothingWhereTheSiteKeepsNoPlace) {
  const Job fresh = slurm.the_job;
  for (const Policy& policy : {Policy{.requeue_to_head = false}, Policy{.hold_nodes_for = 0s}}) {
    slurm.the_job = fresh;
    config.policy = policy;
    fail_on_n2();
    follow({});
    EXPECT_EQ(std::exchange(slurm.begins_in, std::nullopt), 0s);
    EXPECT_THAT(slurm.last_reserved, IsEmpty());
  }
}

TEST_F(ARestart, TouchesNoNodeOfAnotherReservation) {
  slurm.reserved["course"] = {"n3", "n5", "n6", "n7", "n8"};
  fail_on_n2();
  follow({{1s, [&] { EXPECT_THAT(slurm.reserved.at("sanity-fence-7-1"), ElementsAre("n1", "n3", "n4")); }},
          {2s, [&] { EXPECT_THAT(slurm.reserved.at("sanity-hold-7-1"), ElementsAre("n1", "n4", "n2")); }},
          {5s, becomes("CANCELLED")}});
}

TEST_F(ARestart, FencesOnlyItsOwnNodesIfTheBadOneStaysInService) {
  slurm.broken = {"drain"};
  fail_on_n2();
  follow(
      {{1s, [&] { EXPECT_EQ(slurm.reserved.at("sanity-fence-7-1"), slurm.the_job.nodes); }}, {5s, becomes("RUNNING")}});
}

TEST_F(ARestart, KeepsNoNodesForAJobThatItsOwnerMakesLargerOrMoves) {
  fill_cluster();
  const Job fresh = slurm.the_job;
  const std::vector<std::function<void()>> changes = {[&] { slurm.the_job.node_count = 7; },
                                                      [&] { slurm.the_job.partition = "other"; }};
  for (const auto& change : changes) {
    slurm.the_job = fresh;
    fail_on_n2();
    follow({{5s, change}, {25s, [&] { EXPECT_THAT(slurm.reserved, IsEmpty()); }}});
  }
}

TEST_F(ARestart, UndoesTheHoldsThatSlurmPutsOnJobsBehindAFence) {
  slurm.reserved["course"] = {"n8"};
  fail_on_n2();
  const auto hide_nodes = [&] { slurm.the_job.priority = 0, slurm.the_job.state_reason = "BadConstraints"; };
  follow({{4s, hide_nodes},
          {5s, [&] { EXPECT_EQ(std::tie(slurm.the_job.priority, slurm.retries), std::tuple(head_priority, 1)); }},
          {6s, [&] { EXPECT_TRUE(slurm.reserved.contains("sanity-hold-7-1")); }},
          {60s, hide_nodes}});
  EXPECT_EQ(std::tie(slurm.the_job.priority, slurm.the_job.reservation), std::tuple(head_priority, ""));
}

TEST_F(ARestart, TakesOverTheHoldOfTheTryBefore) {
  slurm.the_job.restart = 1;
  slurm.the_job.reservation = "sanity-hold-7-1";
  slurm.reserved["sanity-hold-7-1"] = {"n1", "n3", "n4"};
  fail_on_n2();
  const auto held = Pair("sanity-hold-7-2", Names{"n1", "n3", "n4", "n2"});
  follow({{4s, [&] { EXPECT_THAT(slurm.reserved, ElementsAre(held)); }}, {5s, becomes("RUNNING")}});
}

TEST_F(ARestart, SaysWhenOnlyUnlikeOrReservedNodesAreLeft) {
  slurm.reserved["course"] = {"n5", "n6", "n7", "n8"};
  fail_on_n2();
  follow({});
  EXPECT_THAT(slurm.output, HasSubstr("it may have to wait for a repair"));
}

TEST_F(ARestart, AfterASkippedPrologIsRepeatedEvenAtTheJobsLimit) {
  request.max_restarts = 1;
  fail_on_n2();
  slurm.hardware.gpus.clear();
  slurm.hardware.prologs["n3"] = PrologState::skipped;
  start_again();
  pass_gate();
  EXPECT_EQ(std::tie(slurm.the_job.restart, slurm.at_head), std::tuple(2, true));
}

TEST_F(ARestart, ThatItsOwnerHurriedPastAPrologIsRepeatedWithNoFavour) {
  slurm.the_job.restart = 1;
  slurm.hardware.prologs["n3"] = PrologState::skipped;
  pass_gate();
  EXPECT_EQ(std::tie(slurm.the_job.restart, slurm.at_head), std::tuple(2, false));
  EXPECT_THAT(slurm.reserved, IsEmpty());
}

TEST_F(ARestart, CountsATryInWhichTheScriptsOwnCheckFailed) {
  slurm.hardware.gpus["n2"] = Ailment::wrong;
  const StageArguments in_script{7, encode_request(request), false, true};
  EXPECT_EQ(run_root_side(slurm, config, step, in_script, {.kind = MessageKind::broke}), MessageKind::halt);
  EXPECT_THAT(admin_comment(), testing::StartsWith("[sanity#0 ran"));
  EXPECT_EQ(slurm.the_job.restart_log.script_starts_before(1), 1);
}

TEST_F(ARestart, EndsTheRaisedPriorityAndTellsTheScriptWhy) {
  slurm.the_job.nice = 20;
  fail_on_n2();
  EXPECT_EQ(slurm.the_job.restart_log.nice, 20);
  slurm.hardware.gpus.clear();
  start_again();
  pass_gate();
  EXPECT_TRUE(script_starts);
  EXPECT_FALSE(slurm.at_head);
  EXPECT_EQ(step.script.earlier_starts, 0);
  EXPECT_THAT(step.script.reason, testing::StartsWith("n2: gemm"));
}

TEST_F(ARestart, OnTheSameNodesWaitsLongerEachTime) {
  slurm.hardware.prologs["n3"] = PrologState::skipped;
  std::vector<std::int64_t> pauses;
  for (int tries = 0; tries < 8; ++tries) {
    pass_gate();
    pauses.push_back(step.restart.value().decision.pause.count());
    start_again();
  }
  EXPECT_THAT(pauses, ElementsAre(3, 6, 12, 24, 48, 96, 120, 120));
  EXPECT_THAT(drained_nodes(), IsEmpty());
}

}  // namespace
}  // namespace sanity::engine
