// Partners, waiting, and what it takes to resume a node.
#include "engine/retest_queue.hpp"

#include "engine/node_arguments.hpp"
#include "store/incidents.hpp"
#include "tests/engine/on_fake_cluster.hpp"

namespace sanity::engine {
namespace {

constexpr const char* needs_two = "sanity: gemm gpu0 slow 350 TFLOP/s, peers 700 (job 7)";
constexpr const char* needs_one = "sanity: allreduce hung in round 2 (job 7)";
constexpr const char* needs_none = "sanity: gemm gpu0 hung in product 3 (job 7)";

class NodesToRetest : public OnFakeCluster {
 protected:
  void ask_for(const Names& nodes) { queue.emplace(slurm, config, order, nodes, hold); }

  void give_jobs(const Names& nodes, std::time_t ends_by) {
    for (const std::string& node : nodes) {
      slurm.nodes[node].unused = false;
      slurm.jobs_on[node] = {ends_by};
    }
  }

  // As on a cluster whose queue never empties, the next job takes each node that is not held.
  void end_jobs(const Names& nodes) {
    for (const std::string& node : nodes) {
      slurm.nodes[node].unused = std::ranges::count(held(), node) > 0;
      if (slurm.nodes[node].unused) slurm.jobs_on.erase(node);
    }
  }

  Names held() { return slurm.reserved.contains(hold.name()) ? slurm.reserved.at(hold.name()) : Names(); }

  // "n1: n2 n3" for each test that starts.
  Lines advance(bool may_wait = false) {
    Lines started;
    for (bool again = true; again; again = turn.again_at_once) {
      turn = queue->advance(may_wait);
      for (const RetestStart& test : turn.starts) started.push_back(test.node + ": " + join(test.partners, " "));
      for (const Retest& refused : turn.refused) refusals[refused.record.node] = refused.refusal;
    }
    return started;
  }

  void finish(const std::string& node, Verdict verdict = Verdict::pass) {
    queue->finish({{.node = node, .findings = {{.verdict = verdict}}}});
  }

  RetestOrder order{RetestGoal::resume};
  TestHold hold{slurm, "n1", 60s};
  std::optional<RetestQueue> queue;
  RetestTurn turn;
  std::map<std::string, std::string> refusals;
};

TEST_F(NodesToRetest, RunSideBySideWithPartnersOfTheirOwnAndThenTakeTurns) {
  slurm.drain({"n1", "n2", "n3"}, needs_two);
  ask_for({"n1", "n2", "n3"});
  EXPECT_THAT(advance(), testing::ElementsAre("n1: n4 n5", "n2: n6 n7"));
  EXPECT_THAT(advance(), testing::IsEmpty());
  finish("n2", Verdict::slow);
  EXPECT_THAT(advance(), testing::ElementsAre("n3: n6 n7"));
  finish("n1", Verdict::slow);
  finish("n3", Verdict::slow);
  advance();
  EXPECT_THAT(slurm.reserved, testing::IsEmpty());
  EXPECT_THAT(refusals, testing::IsEmpty());
  EXPECT_TRUE(queue->is_done());
}

TEST_F(NodesToRetest, WaitForTheJobsThatEndFirstAndShareThosePartners) {
  slurm.drain({"n1", "n2"}, needs_two);
  slurm.drain({"n3"}, needs_none);
  give_jobs({"n4", "n5", "n8"}, 900);
  give_jobs({"n6", "n7"}, 100);
  ask_for({"n1", "n2", "n3"});
  EXPECT_THAT(advance(true), testing::ElementsAre("n3: "));
  EXPECT_THAT(held(), testing::ElementsAre("n6", "n7"));

  end_jobs({"n4", "n6"});
  EXPECT_THAT(advance(true), testing::IsEmpty());
  EXPECT_THAT(held(), testing::ElementsAre("n6", "n7"));
  end_jobs({"n7"});
  EXPECT_THAT(advance(true), testing::ElementsAre("n1: n6 n7"));
  finish("n1", Verdict::slow);
  EXPECT_THAT(advance(true), testing::ElementsAre("n2: n6 n7"));
  EXPECT_THAT(held(), testing::ElementsAre("n6", "n7"));
}

TEST_F(NodesToRetest, GiveUpAHeldNodeOnlyForOneThatIsSureToComeSooner) {
  slurm.drain({"n1"}, needs_one);
  give_jobs({"n2", "n3", "n4", "n5", "n6", "n7", "n8"}, 500);
  slurm.jobs_on["n4"].last_start = 10;
  ask_for({"n1"});
  advance(true);
  slurm.jobs_on["n2"].last_start = 20;
  advance(true);
  EXPECT_THAT(held(), testing::ElementsAre("n4"));
  give_jobs({"n8"}, 400);
  advance(true);
  EXPECT_THAT(held(), testing::ElementsAre("n8"));
}

TEST_F(NodesToRetest, KeepTheirPartnerWhileARestartedControllerKnowsNothing) {
  slurm.drain({"n1"}, needs_one);
  give_jobs({"n2", "n3", "n4", "n5", "n6", "n7", "n8"}, 500);
  ask_for({"n1"});
  advance(true);
  slurm.nodes["n1"].unused = false;
  slurm.jobs_on.erase("n2");
  advance(true);
  EXPECT_THAT(held(), testing::ElementsAre("n2"));
  slurm.nodes["n1"].unused = slurm.nodes["n2"].unused = true;
  EXPECT_THAT(advance(true), testing::ElementsAre("n1: n2"));
}

TEST_F(NodesToRetest, DoNotStartOnAPartnerThatAJobOrAnotherCommandTookFirst) {
  slurm.drain({"n1"}, needs_two);
  ask_for({"n1"});
  EXPECT_THAT(queue->advance(false).starts, testing::IsEmpty());
  EXPECT_THAT(held(), testing::ElementsAre("n2", "n3"));
  give_jobs({"n2"}, 100);
  slurm.reserved["sanity-retest-n8-1"] = {"n3"};
  EXPECT_THAT(advance(), testing::ElementsAre("n1: n4 n5"));
}

TEST_F(NodesToRetest, AreRefusedWhenTheWaitRunsOutAndThenHoldNothing) {
  slurm.drain({"n1"}, needs_two);
  give_jobs({"n3", "n4", "n5", "n6", "n7", "n8"}, 500);
  ask_for({"n1"});
  advance(true);
  EXPECT_THAT(held(), testing::ElementsAre("n2", "n3"));
  advance(false);
  EXPECT_EQ(refusals["n1"], "it needs 2 idle partners in its partition, and has 1");
  EXPECT_THAT(slurm.reserved, testing::IsEmpty());
}

TEST_F(NodesToRetest, DoNotWaitForPartnersThatDoNotExist) {
  slurm.drain({"n1"}, needs_two);
  slurm.gres = {{"n1", "gpu:4"}, {"n2", "gpu:4"}};
  ask_for({"n1"});
  advance(true);
  EXPECT_THAT(refusals["n1"], testing::HasSubstr("has 1 other node like it"));
}

TEST_F(NodesToRetest, HoldNoPartnerWhileTheirOwnJobRuns) {
  order = {RetestGoal::test, {"allreduce"}};
  give_jobs({"n1"}, 100);
  ask_for({"n1"});
  advance(true);
  EXPECT_THAT(held(), testing::ElementsAre("n1"));
  end_jobs({"n1"});
  EXPECT_THAT(advance(true), testing::ElementsAre("n1: n2 n3"));
}

TEST_F(NodesToRetest, BorrowOnlyFromReservationsThatAreTheAdministratorsToLend) {
  slurm.drain({"n1"}, needs_two);
  const auto partners_if = [&](slurm::ListedReservation reservation) {
    reservation.nodes.insert({"n2", "n3", "n4", "n5", "n6", "n7", "n8"});
    slurm.sites_reservations = {reservation};
    ask_for({"n1"});
    return join(advance());
  };
  EXPECT_EQ(partners_if({"physics", {"n1"}}), "");
  EXPECT_THAT(refusals["n1"], testing::HasSubstr("others are reserved in physics"));
  EXPECT_EQ(partners_if({.name = "soon", .begun = false}), "");
  EXPECT_EQ(partners_if({.name = "elsewhere", .only_root = true}), "");
  EXPECT_EQ(partners_if({.name = "sanity-fence-7-1", .nodes = {"n1"}, .only_root = true}), "");
  EXPECT_EQ(partners_if({.name = "repairs", .nodes = {"n1"}, .only_root = true}), "n1: n2 n3");
  EXPECT_EQ(partners_if({.name = "maint", .maintenance = true}), "n1: n2 n3");
  order.reservation = "physics";
  EXPECT_EQ(partners_if({"physics"}), "n1: n2 n3");
  // Slurm may have held a job of that reservation meanwhile.
  finish("n1");
  advance();
  EXPECT_EQ(slurm.retries, 1);
}

TEST_F(NodesToRetest, AreNotEachOthersOnlyPartner) {
  order = {RetestGoal::test, {"allreduce"}};
  give_jobs({"n3", "n4", "n5", "n6", "n7", "n8"}, 500);
  ask_for({"n1", "n2"});
  EXPECT_THAT(advance(), testing::IsEmpty());
  EXPECT_THAT(refusals["n2"], testing::HasSubstr("in doubt itself"));

  config.shared_dir = folder.path() / "shared";
  store::file_incident(
      config.shared_dir,
      {.kind = store::IncidentKind::doubted, .node = "n2", .time = std::time(nullptr), .checks = {"allreduce"}});
  ask_for({"n1"});
  EXPECT_THAT(advance(), testing::IsEmpty());
  ask_for({"n1"});
  advance(true);
  EXPECT_THAT(held(), testing::ElementsAre("n1", "n3"));
}

TEST_F(NodesToRetest, GetANodeThatWasJustResumedAsAPartner) {
  slurm.drain({"n1"}, needs_one);
  slurm.drain({"n2"}, needs_none);
  give_jobs({"n3", "n4", "n5", "n6", "n7", "n8"}, 500);
  ask_for({"n1", "n2"});
  EXPECT_THAT(advance(), testing::ElementsAre("n2: "));
  slurm.undrain({"n2"});
  finish("n2");
  EXPECT_THAT(advance(), testing::ElementsAre("n1: n2"));
}

class ANodeToResume : public OnFakeCluster {
 protected:
  Retest resume(const RetestOrder& order = {RetestGoal::resume}) {
    const NodeState state = slurm.nodes["n1"];
    const std::string objection = objection_to(order, config, "n1", state);
    return objection.empty() ? retest_with(slurm, config, order, "n1", state, {}, {}) : Retest{{}, objection};
  }
};

TEST_F(ANodeToResume, NeedsARepairOrAnOverrideAfterAWrongResultThatOnlyItsReasonTellsOf) {
  for (const char* reason : {"sanity: gemm gpu0 wrong result: bit 3, seed 5 (job 7)",
                             "INC42 sanity: gemm wrong result; see sanity-check report (job 7)",
                             "sanity: gemm fault; see sanity-check report (job 7)"}) {
    slurm.drain({"n1"}, reason);
    EXPECT_THAT(resume().refusal, testing::HasSubstr("--despite-wrong-result")) << reason;
    EXPECT_TRUE(resume({RetestGoal::resume_repaired}).record.repaired) << reason;
    slurm.drain({"n1"}, reason);
    const Record record = resume({.goal = RetestGoal::resume, .despite_wrong_result = true}).record;
    EXPECT_TRUE(record.resumed && !record.repaired) << reason;
    EXPECT_THAT(record.comment, testing::StartsWith("despite a wrong result"));
  }
}

TEST_F(ANodeToResume, KeepsAWrongResultThatItsRetestFound) {
  slurm.drain({"n1"}, std::string(needs_none) + " INC42");
  slurm.hardware.gpus["n1"] = Ailment::wrong;
  resume({RetestGoal::test});
  resume({RetestGoal::test});
  EXPECT_EQ(slurm.drained().at("n1"), std::string(needs_none) + " INC42; then a wrong result");
  slurm.hardware.gpus.clear();
  EXPECT_THAT(resume().refusal, testing::HasSubstr("gave a wrong result"));

  slurm.drain({"n1"}, "new fans");
  slurm.hardware.gpus["n1"] = Ailment::wrong;
  resume({RetestGoal::test});
  EXPECT_EQ(slurm.drained().at("n1"), "new fans");
}

TEST_F(ANodeToResume, IsRecordedWithWhoDidItTheirNoteAndItsTicket) {
  slurm.drain({"n1"}, std::string("INC42: ") + needs_none);
  const Record record =
      resume({.goal = RetestGoal::resume, .by = "kim", .note = "reseated", .despite_wrong_result = true}).record;
  EXPECT_EQ(record.by, "kim");
  EXPECT_EQ(record.comment, "reseated; INC42");
}

TEST_F(ANodeToResume, MayGetATicketDuringItsTestButNotAnotherReason) {
  const auto with_reason_meanwhile = [&](const std::string& reason) {
    slurm.drain({"n1"}, needs_none);
    const NodeState before = slurm.nodes["n1"];
    slurm.drain({"n1"}, reason);
    return retest_with(slurm, config, {RetestGoal::resume}, "n1", before, {}, {}).record.resumed;
  };
  EXPECT_TRUE(with_reason_meanwhile(std::string(needs_none) + " #12"));
  EXPECT_FALSE(with_reason_meanwhile("new fans"));
  EXPECT_FALSE(with_reason_meanwhile(needs_one));
}

TEST_F(ANodeToResume, HasTimeForItsOwnLongestScriptAndNotForThoseOfOtherNodes) {
  config.site.scripts = {{.timeout_seconds = 5}};
  NodeGroup& group = config.node_groups.emplace_back();
  group.site.scripts = {{.timeout_seconds = 5}, {.timeout_seconds = 3600}};
  const auto seconds_if_group_has = [&](const std::string& node) {
    group.nodes = {node};
    slurm.drain({"n1"}, needs_none);
    slurm.hardware.commands.clear();
    resume();
    return slurm.hardware.commands.front().seconds;
  };
  EXPECT_GT(seconds_if_group_has("n1"), 3600 + 500);
  EXPECT_LT(seconds_if_group_has("n2"), 700);
}

TEST(NodeArguments, AreSeveralListsAndAWaitWrittenEitherWay) {
  EXPECT_THAT(read_node_arguments({"n[1-2]", "n4 n2\n", ""}, "").nodes, testing::ElementsAre("n1", "n2", "n4"));
  EXPECT_EQ(read_node_arguments({"n1"}, "").wait, std::nullopt);
  EXPECT_EQ(read_node_arguments({"n1"}, "true").wait, endless_wait);
  EXPECT_EQ(read_node_arguments({"n1"}, "90s").wait, 90s);
  EXPECT_EQ(read_node_arguments({"2h", "n1"}, "true").wait, 2h);
  EXPECT_THAT(read_node_arguments({"2h", "n1"}, "true").nodes, testing::ElementsAre("n1"));
  EXPECT_THROW(read_node_arguments({"n1"}, "soon"), InputError);
}

}  // namespace
}  // namespace sanity::engine
