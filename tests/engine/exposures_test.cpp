// What a device has passed, and the jobs that ran on it since.
#include "engine/exposures.hpp"

#include <gmock/gmock.h>

#include "store/coverage.hpp"
#include "store/job_log.hpp"
#include "store/running_jobs.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::engine {
namespace {

using testing::ElementsAre;

// Job N starts at the time 1000 N.
Record prolog_testing(std::uint32_t job, const std::string& type, const std::string& gpu = "GPU-a") {
  const Measurement gemm{.check = "gemm",
                         .node = "n1",
                         .device = {DeviceKind::cuda, "gpu0", "H100", gpu},
                         .outcome = Outcome::verified,
                         .covered = {.types = {type}}};
  return {.job = job,
          .node = "n1",
          .time = 1000L * job,
          .selection = {DeviceKind::cuda, GpuNumbering::pci_order, {"0"}},
          .measurements = {gemm},
          .user = "ann"};
}

class AGpusPast : public testing::Test {
 protected:
  void start(const Record& prolog) {
    passed = store::count_passes(passed, prolog, 0);
    store::write_coverage(config.state_dir, passed);
    log.note_start(prolog);
  }

  Exposure after_failing(const std::string& test, const std::optional<Record>& unstarted = {}) const {
    Measurements failed = prolog_testing(0, "").measurements;
    failed[0].outcome = Outcome::wrong;
    failed[0].failed_test = test;
    return with_their_jobs(config, "n1", convicted_devices(judge(failed, {}), failed), unstarted).at(0);
  }

  static std::vector<std::uint32_t> ids(const Exposure& exposure) {
    std::vector<std::uint32_t> jobs;
    jobs.reserve(exposure.jobs.size());
    for (const ExposedJob& job : exposure.jobs) jobs.push_back(job.job);
    return jobs;
  }

  Scratch folder;
  Config config{.state_dir = folder.path() / "state", .run_dir = folder.path() / "run"};
  store::JobLog log{config};
  store::PassedTests passed;
};

TEST_F(AGpusPast, CountsTheTypesOfFreshPassesAlone) {
  std::vector<Record> records(6, prolog_testing(1, "fp16"));
  records[0].measurements[0].drill = "slow-gemm";
  records[1].measurements[0].figures[reused_figure] = 30;
  records[2].findings = {{.check = "gemm", .node = "n1", .device = "gpu0", .reason = Reason::wrong_result}};
  records[3].measurements[0].check = "sdc";
  for (const Record& record : records) start(record);
  start(prolog_testing(2, "int8"));
  EXPECT_THAT(store::types_tested(store::read_coverage(config.state_dir)).at("GPU-a"),
              ElementsAre(testing::Pair("fp16", 2), testing::Pair("int8", 1)));
}

TEST_F(AGpusPast, ForgetsOldAlgorithmsAndNoType) {
  start(prolog_testing(1, "fp16"));
  for (std::uint32_t job = 2; job < 300; ++job) {
    Record record = prolog_testing(job, "int8");
    record.measurements[0].covered.algorithms = {std::to_string(job)};
    passed = store::count_passes(passed, record, 0);
  }
  EXPECT_EQ(passed.at("GPU-a").size(), 256U);
  EXPECT_EQ(store::types_tested(passed).at("GPU-a").at("fp16"), 1);
  EXPECT_TRUE(store::count_passes(passed, {}, 300'000).empty());
}

TEST_F(AGpusPast, ListsTheJobsSinceItPassedTheTestThatItFailed) {
  start(prolog_testing(1, "int8"));
  start(prolog_testing(2, "fp16"));
  start(prolog_testing(3, "int8"));
  start(prolog_testing(4, "fp16", "GPU-b"));
  const Exposure exposure = after_failing("fp16");
  EXPECT_EQ(exposure.jobs, (std::vector<ExposedJob>{{3, "ann", 3000}, {2, "ann", 2000}}));
  EXPECT_EQ(exposure.last_passed, 2000);
  EXPECT_EQ(in_one_line(exposure), "2 jobs ran on gpu0 since it last passed gemm (fp16)");
  EXPECT_THAT(ids(after_failing("")), ElementsAre(3));
  EXPECT_EQ(in_one_line(after_failing("fp64")), "3 jobs ran on gpu0, with no pass on file of gemm (fp64)");
}

TEST_F(AGpusPast, ListsJobsThatRanNoActiveCheckUnlessTheyHadOtherGpusOrNone) {
  start(prolog_testing(1, "fp16"));
  const auto unchecked = [&](std::uint32_t job, const Selection& selection, std::optional<int> own_gpu = {}) {
    Record prolog{.job = job, .node = "n1", .time = 1000L * job, .selection = selection};
    const Readings gpus = {{"gpu0", {{"own", own_gpu == 0}}, {{"uuid", "GPU-a"}}},
                           {"gpu1", {{"own", own_gpu == 1}}, {{"uuid", "GPU-b"}}}};
    if (own_gpu) prolog.measurements = {{.check = "gpu", .node = "n1", .readings = gpus}};
    start(prolog);
  };
  unchecked(2, {DeviceKind::cuda, GpuNumbering::pci_order, {"0"}}, 0);
  unchecked(3, {DeviceKind::cuda, GpuNumbering::pci_order, {"1"}}, 1);
  unchecked(4, {DeviceKind::cuda, GpuNumbering::minor, {"1"}});
  unchecked(5, {});
  unchecked(6, {.mapping = GpuMapping::no_gres});
  EXPECT_THAT(ids(after_failing("fp16")), ElementsAre(6, 4, 2, 1));
}

TEST_F(AGpusPast, ListsJobsThatSharedItBeyondThePass) {
  for (const std::uint32_t job : {1, 2, 3, 4}) start(prolog_testing(job, "fp16"));
  log.note_end(1, 3999);
  log.note_end(2, 4001);
  store::RunningJobs(config).add({.id = 3});
  EXPECT_THAT(ids(after_failing("fp16")), ElementsAre(4, 3, 2));
}

TEST_F(AGpusPast, APassThatWasOutvotedIsNoneAndItsJobHasNotRun) {
  for (const std::uint32_t job : {1, 2, 3}) start(prolog_testing(job, "fp16"));
  const Exposure exposure = after_failing("", prolog_testing(3, "fp16"));
  EXPECT_THAT(ids(exposure), ElementsAre(2));
  EXPECT_EQ(exposure.last_passed, 2000);
}

TEST_F(AGpusPast, SaysSoWhenTheListIsCutShort) {
  start(prolog_testing(1, "fp16"));
  for (std::uint32_t job = 2; job <= 100; ++job) log.note_start(prolog_testing(job, ""));
  EXPECT_FALSE(after_failing("fp16").cut_short);
  log.note_start(prolog_testing(101, ""));
  const Exposure exposure = after_failing("fp16");
  EXPECT_EQ(in_one_line(exposure), "at least 100 jobs ran on gpu0 since it last passed gemm (fp16)");
  EXPECT_EQ(exposure.jobs.back().job, 2U);
}

TEST_F(AGpusPast, SaysSoWhenOtherJobsHavePushedItsOwnOutOfTheLog) {
  start(prolog_testing(1, "fp16"));
  for (std::uint32_t job = 2; job < 300; ++job)
    log.note_start({.job = job, .time = 1000L * job, .user = std::string(5000, 'u')});
  const Exposure exposure = after_failing("fp16");
  EXPECT_TRUE(exposure.jobs.empty());
  EXPECT_TRUE(exposure.cut_short);
  EXPECT_LT(fs::file_size(config.state_dir / "job-log") + fs::file_size(config.state_dir / "job-log.1"), 1'100'000U);
}

}  // namespace
}  // namespace sanity::engine
