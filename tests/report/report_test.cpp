#include <gmock/gmock.h>

#include "report/job_report.hpp"
#include "store/job_records.hpp"
#include "tests/support/measured.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::report {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

Record record(Stage stage, Verdict verdict) {
  return {.job = 7,
          .stage = stage,
          .node = "n1",
          .gated = stage == Stage::prolog,
          .measurements = stage == Stage::gate ? Measurements() : gemms({700}),
          .findings = {{.check = "gemm", .node = "n1", .device = "gpu0", .verdict = verdict}}};
}

JobState state_of(std::vector<Record> records, bool active = true) {
  return make_job_report(7, std::move(records), {.state = active ? "RUNNING" : "COMPLETED"}).state;
}

TEST(JobReport, AJobIsCheckingUntilItsGateReports) {
  EXPECT_EQ(state_of({}), JobState::unchecked);
  EXPECT_EQ(state_of({record(Stage::prolog, Verdict::pass)}), JobState::checking);
  EXPECT_EQ(state_of({record(Stage::prolog, Verdict::pass)}, false), JobState::inconclusive);
  EXPECT_EQ(state_of({record(Stage::gate, Verdict::pass), record(Stage::prolog, Verdict::pass)}), JobState::passed);
}

TEST(JobReport, AnAccusationStandsOnlyUntilRootHasLooked) {
  std::vector records = {record(Stage::prolog, Verdict::pass), record(Stage::gate, Verdict::fault)};
  EXPECT_EQ(state_of(records), JobState::checking);
  records.push_back(record(Stage::confirm, Verdict::pass));
  EXPECT_EQ(state_of(records), JobState::passed);
}

TEST(JobReport, TheOwnerCannotImproveRootsFinding) {
  EXPECT_EQ(state_of({record(Stage::prolog, Verdict::inconclusive), record(Stage::gate, Verdict::pass)}),
            JobState::inconclusive);
}

TEST(JobReport, TheRestartLogAloneTellsOfFailedTries) {
  const auto report =
      make_job_report(7, {}, {.restart_log = parse_restart_log("[sanity#0 stopped n2: gemm gpu0 hung]")});
  EXPECT_THAT(to_text(report), ElementsAre("job 7: failed", "try 1 was stopped: n2: gemm gpu0 hung"));
}

TEST(Summary, ItsLengthDoesNotGrowWithTheJob) {
  std::vector<double> figures(4096, 700);
  std::fill_n(figures.begin(), 200, 300);
  const Lines lines = summarize(judge(gemms(figures), {}));
  EXPECT_THAT(lines.front(), HasSubstr("passed on 3896 GPUs: 700 TFLOP/s"));
  EXPECT_THAT(lines.back(), HasSubstr("and 192 more"));
  EXPECT_EQ(lines.size(), 10);
}

TEST(Summary, ControlCharactersDoNotReachTheTerminal) {
  const Findings findings = {{.check = "gemm", .detail = "a\x1b[2J\nb"}};
  EXPECT_EQ((join(summarize(findings)) + join(tabulate(findings))).find_first_of("\x1b\n"), std::string::npos);
}

// As the first release wrote it. Every later one must read all of it.
TEST(JobRecords, Format1Opens) {
  const Scratch folder;
  folder.write("jobs/7/2.prolog.n1.json",
               R"({"format":1,"job":7,"restart":2,"stage":"prolog","node":"n1","time":1798228800,
    "seconds":1.5,"gated":true,"fate":"requeued","reason":"n1: slow",
    "selection":{"ids":["3"],"kind":"cuda","numbering":"pci-order"},
    "measurements":[{"check":"gemm","node":"n1","outcome":"verified","detail":"","digest":"5eed","drill":"",
      "device":{"bus_id":"0000:91:00.0","kind":"cuda","label":"gpu3","model":"NVIDIA H200","uuid":"GPU-1"},
      "figures":{"tflops":512.0},"limits":"","seconds":0.5,"shared":false,"unconfirmed":false,"workload":"bf16"}],
    "findings":[{"check":"gemm","device":"gpu3","drill":"","node":"n1","references":[{"kind":"floor","value":540.0}],
      "summary":"slow","value":512.0,"verdict":"slow"}]})");
  const Record read = store::JobRecords(folder.path()).read_job(7).records.at(0);
  EXPECT_EQ(std::tuple(read.restart, read.time, read.gated, read.action, read.reason),
            std::tuple(2, 1798228800, true, JobAction::requeued, "n1: slow"));
  EXPECT_EQ(read.selection, (Selection{DeviceKind::cuda, GpuNumbering::pci_order, {"3"}}));
  EXPECT_EQ(read.measurements.at(0).figures.at("tflops"), 512);
  EXPECT_EQ(read.measurements.at(0).device.uuid, "GPU-1");
  EXPECT_EQ(read.findings.at(0).references.at(0).value, 540);
}

TEST(JobRecords, ADamagedOrNewerFileIsNamedAndCostsNoOtherRecord) {
  const Scratch folder;
  const store::JobRecords store(folder.path());
  store.write(record(Stage::prolog, Verdict::pass));
  folder.write("jobs/7/0.prolog.n2.json", R"({"format":1,"jo)");
  folder.write("jobs/7/0.prolog.n3.json", R"({"format":99})");
  const store::StoredJob found = store.read_job(7);
  EXPECT_EQ(found.records.size(), 1);
  EXPECT_THAT(found.notes, testing::UnorderedElementsAre(HasSubstr("n2.json"), HasSubstr("a later release")));
}

}  // namespace
}  // namespace sanity::report
