#include "core/config/storage_dir.hpp"
#include "core/protocol/burn_settings.hpp"
#include "tests/probes/communication/on_a_team.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::probes {
namespace {

// What one node's worker sent.
struct CombinedReport {
  Measurement device;
  std::optional<Measurement> checkpoints;
  Measurement view;
};

class CombinedLoad : public OnATeam {
 protected:
  // On two nodes, of which the second gets the drill.
  std::vector<CombinedReport> run(const std::vector<Drill>& drills = {}) {
    const LoopbackTeam team(2);
    Workers workers;
    for (int rank = 0; rank < 2; ++rank) {
      work.team = team.member(rank);
      work.team.members = {"n1", "n2"};
      work.nodes_per_device = on_gpu() ? 2 : 1;
      if (rank == 1) work.drills = drills;
      const std::vector<std::string> environment{"NCCL_HOSTID=node" + std::to_string(rank), "NCCL_SOCKET_IFNAME=lo",
                                                 "NCCL_NET=Socket", storage_dir_setting(scratch.path())};
      workers.push_back(std::make_unique<WorkerProcess>(program, work, team.listeners[rank].get(), environment));
    }
    std::vector<CombinedReport> reports;
    for (const auto& sent : finish(workers)) {
      CombinedReport& report = reports.emplace_back();
      for (const Measurement& measurement : sent) {
        if (measurement.check == "storage") {
          report.checkpoints = measurement;
        } else {
          (measurement.own ? report.device : report.view) = measurement;
        }
      }
    }
    return reports;
  }

  void SetUp() override {
    OnATeam::SetUp();
    work.settings = {{"burn.seconds", 1},    {"allreduce.size", 1 << 20},  {"storage.size", 8 << 20},
                     {"storage.streams", 2}, {with_allreduces_setting, 1}, {with_checkpoints_setting, 1}};
  }

  static Outcome outcome_of_checkpoints(const CombinedReport& report) {
    return report.checkpoints.value_or(Measurement{.outcome = Outcome::not_applicable}).outcome;
  }

  Scratch scratch;
  WorkOrder work = order({"burn"});
};

TEST_P(CombinedLoad, AllThreeLoadsRunAndASlowDeviceSlowsNoOther) {
  const auto reports = run({{.kind = "slow-combined", .slowdown = 10}});
  for (const CombinedReport& report : reports) {
    ASSERT_EQ(report.device.outcome, Outcome::verified) << report.device.detail;
    ASSERT_EQ(report.view.outcome, Outcome::verified) << report.view.detail;
    EXPECT_EQ(outcome_of_checkpoints(report), Outcome::verified);
    EXPECT_GT(report.view.figures.at("busbw_gb_per_s"), 0);
    EXPECT_EQ(report.device.figures.contains("final_celsius"), on_gpu());
    EXPECT_FALSE(report.device.shared);
  }
  EXPECT_GT(reports[0].device.figures.at("tflops"), 3 * reports[1].device.figures.at("tflops"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST_P(CombinedLoad, EachWrongResultIsReportedWhereItBelongs) {
  const auto reports = run({{.kind = "wrong-combined"}, {.kind = "wrong-collective"}, {.kind = "wrong-storage"}});
  EXPECT_EQ(reports[0].device.outcome, Outcome::verified) << reports[0].device.detail;
  EXPECT_EQ(reports[0].view.outcome, Outcome::verified) << reports[0].view.detail;
  EXPECT_EQ(outcome_of_checkpoints(reports[0]), Outcome::verified);
  EXPECT_EQ(reports[1].device.outcome, Outcome::wrong);
  EXPECT_EQ(reports[1].view.outcome, Outcome::wrong);
  EXPECT_EQ(outcome_of_checkpoints(reports[1]), Outcome::wrong);
}

TEST_P(CombinedLoad, ADeviceThatHangsIsNamedInHalfTheSupervisorsTime) {
  work.hang_seconds = 4;
  work.settings.erase(with_checkpoints_setting);
  const auto reports = run({{.kind = "hang-combined"}});
  EXPECT_EQ(reports[0].device.outcome, Outcome::verified) << reports[0].device.detail;
  EXPECT_EQ(reports[1].device.outcome, Outcome::hung);
  EXPECT_THAT(reports[1].device.detail, testing::EndsWith("for 2 s"));
  EXPECT_FALSE(reports[0].checkpoints) << "they were not asked for";
}

TEST_P(CombinedLoad, WithoutAllreducesNoneRuns) {
  work.settings.erase(with_allreduces_setting);
  const auto reports = run({{.kind = "wrong-collective"}});
  EXPECT_EQ(reports[1].view.outcome, Outcome::verified);
  EXPECT_FALSE(reports[1].view.figures.contains("busbw_gb_per_s"));
  EXPECT_EQ(outcome_of_checkpoints(reports[1]), Outcome::verified);
}

INSTANTIATE_TEST_SUITE_P(Cpu, CombinedLoad, testing::Values(DeviceKind::cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, CombinedLoad, testing::Values(DeviceKind::cuda));

}  // namespace
}  // namespace sanity::probes
