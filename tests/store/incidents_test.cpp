#include "store/incidents.hpp"

#include <gmock/gmock.h>

#include "store/baselines.hpp"
#include "store/server.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::store {
namespace {

class IncidentFolder : public testing::Test {
 protected:
  static constexpr std::int64_t today = 20'000 * seconds_per_day;

  void file(IncidentKind kind, std::int64_t time, const Names& checks = {}) const {
    file_incident(root.path(), {.kind = kind, .node = "n1", .time = time, .checks = checks});
  }

  std::vector<std::int64_t> kept(IncidentKind kind) {
    prune_incidents(folder, {.keep = longest_history}, today);
    std::vector<std::int64_t> times;
    for (const NodeIncident& incident : read_incidents(folder, unreadable)) {
      if (incident.kind == kind) times.push_back(incident.time);
    }
    return times;
  }

  Scratch root;
  fs::path folder = node_folder(root.path(), "n1");
  Lines unreadable;
};

TEST_F(IncidentFolder, DrainsAndTheirEndsAreKeptForAWarranty) {
  using enum IncidentKind;
  for (const IncidentKind kind : {drained, crashed, remedied, resumed, repaired}) {
    for (std::int64_t days = 0; days < 3700; days += 150) file(kind, today - days * seconds_per_day);
    file(kind, today - 3651 * seconds_per_day);
    EXPECT_EQ(kept(kind).size(), 25) << name_of(kind);
  }
}

TEST_F(IncidentFolder, NoKindGrowsWithoutBound) {
  for (int second = 0; second < 4100; ++second)
    root.write("nodes/n1/" + std::to_string(today - second) + ".crashed.postmortem.1.0.json", "");
  prune_incidents(folder, {}, today);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 4000);
}

TEST_F(IncidentFolder, OfAFloodOfObservationsEachDaysFirstAndTheNewestAreKept) {
  const std::int64_t start = today - 2 * seconds_per_day;
  file(IncidentKind::observed, start + 7, {"sdc"});
  for (std::int64_t time = start; time < today; time += 3600) file(IncidentKind::observed, time, {"gemm"});

  std::vector<std::int64_t> expected = {start, start + 7, start + seconds_per_day};
  for (std::int64_t hours = 20; hours > 0; --hours) expected.push_back(today - hours * 3600);
  EXPECT_EQ(kept(IncidentKind::observed), expected);
}

TEST_F(IncidentFolder, AClearanceLastsAsLongAsWhatItCleared) {
  file(IncidentKind::observed, today - 100, {"gemm"});
  file(IncidentKind::cleared, today - 90, {"gemm"});
  for (int second = 0; second < 25; ++second) file(IncidentKind::cleared, today - second, {"allreduce"});

  EXPECT_EQ(kept(IncidentKind::cleared).size(), 21);
  EXPECT_THAT(open_checks(read_incidents(folder, unreadable), IncidentKind::observed, 0), testing::IsEmpty());
}

TEST_F(IncidentFolder, TheCurrentOnesAreTheWindowsWithoutRepeatsAndAnOpenDrain) {
  using enum IncidentKind;
  file(drained, 100);
  file(resumed, 200);
  file(drained, 300);
  file(doubted, 400, {"gemm"});
  file(observed, 1001, {"sdc"});
  file(observed, 1002, {"gemm"});
  file(observed, 1003, {"gemm"});

  std::vector<std::int64_t> times;
  for (const NodeIncident& incident : read_current_incidents(folder, 1000, unreadable)) times.push_back(incident.time);
  EXPECT_THAT(times, testing::ElementsAre(300, 1001, 1003));
}

TEST(ObservedNode, TheSweepRepeatsItsCheckWithItsSeedUntilItPasses) {
  const Finding wrong{
      .check = "sdc", .node = "n2", .verdict = Verdict::fault, .reason = Reason::wrong_result, .seed = 5};
  NodeIncidents incidents =
      incidents_in({.stage = Stage::confirm, .node = "n1", .time = 100, .findings = {wrong}, .would_drain = {"n2"}});
  const NodeSummary before = make_node_summary(incidents, {}, 200);
  EXPECT_THAT(before.suspected_checks, testing::ElementsAre("sdc"));
  EXPECT_EQ(before.seeds.at("sdc.seed"), 5);

  const Finding right{.check = "sdc", .node = "n2", .verdict = Verdict::pass};
  incidents.push_back(
      clearance({.stage = Stage::sweep, .node = "n2", .time = 150, .findings = {right}}, incidents).value());
  const NodeSummary after = make_node_summary(incidents, {}, 200);
  EXPECT_THAT(after.suspected_checks, testing::IsEmpty());
  EXPECT_THAT(after.seeds, testing::IsEmpty());
}

TEST(DrillIncident, ARealFailureBesideADrillIsNoDrill) {
  NodeIncident incident{
      .node = "n1", .findings = {{.check = "gemm", .node = "n1", .verdict = Verdict::fault, .drill = "wrong-gemm"}}};
  incident.findings.push_back({.check = "gpu", .node = "n1", .verdict = Verdict::warn});
  EXPECT_TRUE(is_drill(incident));
  incident.findings.back().verdict = Verdict::fault;
  EXPECT_FALSE(is_drill(incident));
}

TEST(ServerIdentity, APlaceholderIsNoSerialNumber) {
  const Scratch root;
  root.write("sys/class/dmi/id/sys_vendor", "Supermicro\n");
  root.write("sys/class/dmi/id/product_name", "To Be Filled By O.E.M.\n");
  root.write("sys/class/dmi/id/product_serial", "Default string\n");
  root.write("sys/class/dmi/id/chassis_serial", "C8010MM28A \n");
  EXPECT_EQ(identify_server(root.path()), (Server{.vendor = "Supermicro", .serial = "C8010MM28A"}));
}

}  // namespace
}  // namespace sanity::store
