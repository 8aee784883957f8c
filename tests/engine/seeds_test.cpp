// The seeds that each stage gives its agents.
#include "core/policy/seeds.hpp"

#include "engine/sweep.hpp"
#include "store/incidents.hpp"
#include "tests/engine/a_job.hpp"

namespace sanity::engine {
namespace {

Finding wrong_on_n1(const std::string& check, Seed seed) {
  return {.check = check, .node = "n1", .verdict = Verdict::fault, .reason = Reason::wrong_result, .seed = seed};
}

class SeedsOfAStage : public AJob {
 protected:
  Command first(Task task) const {
    const auto found = std::ranges::find(slurm.hardware.commands, task, &Command::task);
    return slurm.hardware.commands.at(found - slurm.hardware.commands.begin());
  }

  Command retest_n1() {
    slurm.hardware.commands.clear();
    retest(slurm, config, "n1", {}, RetestGoal::test);
    return first(Task::measure);
  }

  void file(store::IncidentKind kind, const Findings& findings) {
    config.shared_dir = folder.path() / "shared";
    store::file_incident(
        config.shared_dir,
        {.kind = kind, .node = "n1", .time = std::time(nullptr), .checks = {"gemm"}, .findings = findings});
  }
};

TEST_F(SeedsOfAStage, TheGateAndTheRetestOfASlowNodeHaveThatOfTheTry) {
  slurm.the_job.restart = 2;
  slurm.hardware.gpus["n2"] = Ailment::slow;
  pass_gate();
  ASSERT_FALSE(for_user.hardware.commands.empty());
  for (const Command& command : for_user.hardware.commands) EXPECT_EQ(command.seed, seed_of_try(7, 2));
  EXPECT_EQ(first(Task::measure).seed, seed_of_try(7, 2));
  EXPECT_EQ(first(Task::measure).settings, Settings());
}

TEST_F(SeedsOfAStage, ACheckInTheMiddleOfAJobAndARetestHaveFreshOnes) {
  const JobContext context = context_of(config, slurm.the_job, {7, encode_request(request), false, true});
  run_gate(slurm, context);
  run_gate(slurm, context);
  std::set<Seed> seeds = {seed_of_try(7, 0)};
  for (const Command& command : slurm.hardware.commands) seeds.insert(command.seed);
  for (int again = 0; again < 2; ++again) seeds.insert(retest_n1().seed);
  EXPECT_EQ(seeds.size(), 5U);
}

TEST_F(SeedsOfAStage, RootRepeatsAClaimsSeedAndNoOtherSettingOfTheOwners) {
  request = {.checks = {"gemm", "burn"}, .settings = {{"burn.seconds", 1}, {"burn.seed", 41}}};
  accuse({.kind = MessageKind::saw, .findings = {wrong_on_n1("burn", 41), wrong_on_n1("gemm", largest_seed + 1)}});
  EXPECT_EQ(first(Task::collect).settings, (Settings{{"burn.seed", 41}}));
}

TEST_F(SeedsOfAStage, AForgedSeedCannotReplaceTheResultsThatThePrologsVoteOn) {
  slurm.hardware.gpus["n2"] = Ailment::slow;
  accuse({.kind = MessageKind::saw, .findings = {wrong_on_n1("gemm", 41)}});
  EXPECT_EQ(first(Task::measure).settings, Settings());
}

TEST_F(SeedsOfAStage, ARetestTakesItFromTheDrainReasonOrElseFromTheIncident) {
  slurm.drain({"n1"}, "sanity: gemm gpu0 wrong result: bit 3, seed 41 (job 7)");
  EXPECT_EQ(retest_n1().settings, (Settings{{"gemm.seed", 41}}));
  EXPECT_THAT(slurm.last_reserved, testing::IsEmpty());

  slurm.drain({"n1"}, "sanity: gemm wrong result; see sanity-check report (job 7)");
  file(store::IncidentKind::drained, {wrong_on_n1("gemm", 42)});
  EXPECT_EQ(retest_n1().settings, (Settings{{"gemm.seed", 42}}));
  file(store::IncidentKind::resumed, {});
  EXPECT_EQ(retest_n1().settings, Settings());
}

TEST_F(SeedsOfAStage, ANodeThatWasOutvotedIsRetestedBesideOthers) {
  slurm.drain({"n1"}, "sanity: gemm gpu0 wrong result: differs from 3 like devices, seed 41 (job 7)");
  retest_n1();
  EXPECT_EQ(slurm.last_reserved.size(), 2U);
}

TEST_F(SeedsOfAStage, TheSweepRepeatsThatOfADoubtUntilItIsCleared) {
  config.sweep.checks = {"gemm"};
  const auto swept_with = [&] {
    Settings used = {{"not swept", 0}};
    sweep(slurm, config, "n1", Clock::now() + 1h, [&](const auto&, const Settings& seeds, const WaitLimit&) {
      used = seeds;
      return Measurements();
    });
    return used;
  };
  file(store::IncidentKind::doubted, {wrong_on_n1("gemm", 43)});
  EXPECT_EQ(swept_with(), (Settings{{"gemm.seed", 43}}));
  file(store::IncidentKind::cleared, {});
  EXPECT_EQ(swept_with(), Settings());
}

}  // namespace
}  // namespace sanity::engine
