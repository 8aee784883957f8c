// The digest that is kept with a GPU's baseline, and the fleet's vote on it.
#include <gmock/gmock.h>

#include "store/fleet_digests.hpp"
#include "store/incidents.hpp"
#include "store/node_summary.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::store {
namespace {

constexpr std::int64_t digest_time = 1'800'000'000;

Record gemm_giving(const std::string& digest) {
  const Measurement gemm{.check = "gemm",
                         .node = "n1",
                         .device = {DeviceKind::cuda, "gpu0", "H100", "GPU-a"},
                         .outcome = Outcome::verified,
                         .figures = {{"tflops", 700}},
                         .workload = "bf16",
                         .digest = digest};
  return {.node = "n1", .time = digest_time, .measurements = {gemm}};
}

DigestCounts votes_for(const std::string& digest, int gpus) {
  return {{{"H100", "bf16", "580.65"}, digest, gpus}};
}

class KeptDigests : public testing::Test {
 protected:
  KeptDigests() { scratch.write("sys/module/nvidia/version", "580.65\n"); }

  void run(const Record& record, int times) const {
    for (int time = 0; time < times; ++time)
      write_baselines(config.state_dir, learn(read_baselines(config.state_dir), record, "580.65", 0));
  }

  KnownDigests known(Record record = gemm_giving("any")) const {
    attach_baselines(config, record.measurements);
    return record.measurements[0].known_digests;
  }

  void vote(const std::string& node, const DigestCounts& ballot, std::int64_t time = digest_time) const {
    write_ballot(node_folder(config.shared_dir, node), ballot, time);
  }

  Scratch scratch;
  Config config{
      .state_dir = scratch.path() / "state", .shared_dir = scratch.path() / "shared", .sysroot = scratch.path()};
};

TEST_F(KeptDigests, AGpusOwnIsEstablishedByThreeRunsInARowUnderAnyLimits) {
  run(gemm_giving("b"), 2);
  run(gemm_giving("a"), 2);
  EXPECT_EQ(known().own, "");
  Record capped = gemm_giving("a");
  capped.measurements[0].limits = "power 500 W";
  run(capped, 1);
  EXPECT_EQ(known().own, "a");
  EXPECT_EQ(known(capped).own, "a");
}

TEST_F(KeptDigests, NoDrilledReusedOrFailedRunIsLearnedAndNoCpus) {
  run(gemm_giving("a"), 3);
  std::vector<Record> records(4, gemm_giving("b"));
  records[0].measurements[0].drill = "biased-gemm";
  records[1].measurements[0].figures[reused_figure] = 30;
  records[2].findings = {{.check = "memory", .verdict = Verdict::fault}};
  records[3].measurements[0].device = {DeviceKind::cpu, "cpu", "Xeon"};
  for (const Record& record : records) run(record, 3);
  EXPECT_EQ(known().own, "a");
  EXPECT_EQ(known(records[3]).own, "");
}

TEST_F(KeptDigests, ANewLibraryDriverOrRepairStartsAfresh) {
  run(gemm_giving("a"), 3);
  for (const char* node : {"n1", "n2", "n3"}) vote(node, votes_for("a", 8));
  refresh_fleet_digests(config, digest_time);
  const auto both = [](const KnownDigests& digests) { return digests.own + "/" + digests.fleet; };
  EXPECT_EQ(both(known()), "a/a");

  Record other_library = gemm_giving("b");
  other_library.measurements[0].workload = "bf16, a later library";
  EXPECT_EQ(both(known(other_library)), "/");
  run({.node = "n1", .repaired = true}, 1);
  EXPECT_EQ(both(known()), "/a");
  run(gemm_giving("a"), 3);
  scratch.write("sys/module/nvidia/version", "590.10\n");
  EXPECT_EQ(both(known()), "/");
}

TEST(FleetVote, NeedsThreeNodesAndNoRivalThatTwoGpusShare) {
  const DigestCounts eight = votes_for("a", 8);
  EXPECT_EQ(count_ballots({eight, eight}), DigestCounts());
  EXPECT_EQ(count_ballots({eight, eight, eight, votes_for("b", 1), votes_for("c", 1)}), votes_for("a", 24));
  EXPECT_EQ(count_ballots({eight, eight, eight, votes_for("b", 1), votes_for("b", 1)}), DigestCounts());
  const DigestCounts one = votes_for("a", 1);
  EXPECT_EQ(count_ballots({one, one, one, votes_for("b", 1)}), votes_for("a", 3));
  EXPECT_EQ(count_ballots({one, one, one, votes_for("b", 1), votes_for("c", 1)}), DigestCounts());
}

TEST_F(KeptDigests, AGpuThatWasReplacedHasNoVote) {
  run(gemm_giving("a"), 1);
  Profile profile{.time = digest_time, .devices = devices_in(gemm_giving("a").measurements, digest_time)};
  EXPECT_EQ(ballot_of(profile, read_baselines(config.state_dir)), votes_for("a", 1));
  profile.devices[0].replaced = true;
  EXPECT_EQ(ballot_of(profile, read_baselines(config.state_dir)), DigestCounts());
}

TEST_F(KeptDigests, TheBallotsAreCountedOnceInTenMinutesAndOldOnesNot) {
  for (const char* node : {"n1", "n2", "n3"}) vote(node, votes_for("a", 8));
  vote("gone", votes_for("b", 8), digest_time - 31 * seconds_per_day);
  refresh_fleet_digests(config, digest_time);
  vote("n4", votes_for("a", 8));
  config.state_dir = scratch.path() / "another";
  refresh_fleet_digests(config, digest_time + 599);
  EXPECT_EQ(known().fleet_votes, 24);
  refresh_fleet_digests(config, digest_time + 600);
  EXPECT_EQ(known().fleet_votes, 32);
}

}  // namespace
}  // namespace sanity::store
