#include <gmock/gmock.h>

#include "report/job_report.hpp"

namespace sanity::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class Verdicts : public testing::Test {
 protected:
  static Finding xid(Cause cause, const std::string& detail = "Xid 79") {
    return {.check = "kernel-log",
            .node = "n2",
            .device = "gpu3",
            .verdict = cause == Cause::hardware ? Verdict::fault : Verdict::warn,
            .detail = detail,
            .cause = cause};
  }

  Record& add(Stage stage, Findings findings = {}) {
    return records.emplace_back(Record{.job = 7, .stage = stage, .node = "n2", .findings = std::move(findings)});
  }

  Record& add_verdict_of(JobCause cause) {
    Record& postmortem = add(Stage::postmortem);
    postmortem.verdict = {cause, {"n2"}, "gpu3", "the evidence", "The advice."};
    return postmortem;
  }

  JobReport report() const { return make_job_report(7, records, known); }
  std::string headline() const { return to_text(report()).front(); }

  std::vector<Record> records = {
      {.job = 7, .node = "n2", .findings = {{.check = "gemm", .node = "n2", .verdict = Verdict::pass}}}};
  Job known;
};

TEST_F(Verdicts, TheHardwaresLeadsAndFailsTheJobWithItsFindingsApart) {
  Record& postmortem = add_verdict_of(JobCause::hardware);
  postmortem.findings = {{.check = "gemm", .node = "n2", .verdict = Verdict::fault}};
  postmortem.notes = {"Drained: n2."};
  EXPECT_THAT(to_text(report()),
              ElementsAre("job 7: the hardware failed: the evidence", "  The advice.", "try 1, before it ran: passed",
                          HasSubstr("pass"), "try 1, checked again after it failed:", HasSubstr("fault"),
                          "try 1, verdict: the hardware failed: the evidence", "  Drained: n2."));
  EXPECT_EQ(report().state, JobState::failed);
  EXPECT_EQ(report().tries[0].cause, Cause::hardware);
}

TEST_F(Verdicts, OtherCausesLeaveTheStateAlone) {
  for (const JobCause cause : {JobCause::unknown, JobCause::preemption, JobCause::program}) {
    add_verdict_of(cause).findings = {{.check = "gemm", .verdict = Verdict::inconclusive}};
    EXPECT_EQ(std::pair(report().state, report().verdict.cause), std::pair(JobState::passed, cause));
    EXPECT_EQ(report().tries[0].cause, cause == JobCause::program ? Cause::application : Cause::none);
  }
}

TEST_F(Verdicts, TheGreaterCauseStandsInAnyOrder) {
  for (const JobCause cause : {JobCause::program, JobCause::node_failure, JobCause::unknown}) add_verdict_of(cause);
  known.restart_log = parse_restart_log("[sanity-verdict#0 hardware n1: gemm gpu0 hung]");
  EXPECT_EQ(headline(), "job 7: a node failed: the evidence");
}

TEST_F(Verdicts, TheAdminCommentAloneGivesOneWithAdvice) {
  records.clear();
  known.restart_log = parse_restart_log("[sanity-verdict#1 hardware n1: gemm gpu0 hung]");
  EXPECT_THAT(to_text(report()), ElementsAre("job 7: the hardware failed: n1: gemm gpu0 hung", HasSubstr("again"),
                                             StartsWith("try 2, verdict")));
  EXPECT_EQ(report().state, JobState::failed);
  known.restart_log = parse_restart_log("[sanity-verdict#0 program rank 0 exited with 1]");
  EXPECT_EQ(report().state, JobState::unchecked);
}

TEST_F(Verdicts, AJobThatPassedAfterARestartKeepsTheVerdictOfItsFirstTry) {
  add_verdict_of(JobCause::hardware).action = JobAction::requeued;
  add(Stage::prolog, records[0].findings).restart = 1;
  EXPECT_EQ(headline(), "job 7: passed");
  EXPECT_EQ(report().tries[0].outcome, JobAction::requeued);
  EXPECT_EQ(report().tries[0].verdict.cause, JobCause::hardware);
}

TEST_F(Verdicts, AJobOnlyMetAFaultUntilSomethingShowsThatItFailed) {
  add(Stage::daemon, {xid(Cause::application, "Xid 13"), xid(Cause::hardware)});
  EXPECT_EQ(headline(), "job 7: it met a hardware fault: n2: kernel-log gpu3 Xid 79");
  EXPECT_EQ(report().state, JobState::passed);
  EXPECT_THAT(report().verdict.nodes, ElementsAre("n2"));

  known.state = "FAILED";
  EXPECT_EQ(report().state, JobState::failed);
  known = {};
  add(Stage::epilog).job_failed = true;
  EXPECT_EQ(headline(), "job 7: the hardware failed: n2: kernel-log gpu3 Xid 79");
  EXPECT_EQ(report().state, JobState::failed);
}

TEST_F(Verdicts, AProgramsXidIsTheProgramsVerdict) {
  add(Stage::epilog, {xid(Cause::application, "Xid 13")});
  EXPECT_THAT(headline(), StartsWith("job 7: it met an error of its own program: n2:"));
  records.back().job_failed = true;
  EXPECT_THAT(headline(), StartsWith("job 7: the program failed: n2:"));
  EXPECT_EQ(report().state, JobState::passed);
}

TEST_F(Verdicts, AJobThatDiedIsNotHeadedPassedForWantOfOne) {
  add(Stage::epilog).job_failed = true;
  EXPECT_THAT(headline(), HasSubstr("failed, and there is no verdict"));
  EXPECT_EQ(std::pair(report().state, report().verdict.cause), std::pair(JobState::passed, JobCause::none));
}

TEST_F(Verdicts, AFaultThatThePostmortemMissedIsStillTold) {
  add_verdict_of(JobCause::unknown);
  add(Stage::epilog, {xid(Cause::hardware)});
  EXPECT_THAT(to_text(report()).at(2), HasSubstr("also met a hardware fault"));
}

TEST_F(Verdicts, NoneComesOfATryThatTheChecksEndedOrOfADroppedNode) {
  add(Stage::epilog, {xid(Cause::hardware)}).job_failed = true;
  records[0].action = JobAction::stopped;
  EXPECT_EQ(headline(), "job 7: failed");
  records[0].action = JobAction::ran;
  records[0].dropped = {"n2"};
  EXPECT_EQ(headline(), "job 7: passed");
}

TEST_F(Verdicts, WhatBothTheDaemonAndTheEpilogSawIsListedOnce) {
  add(Stage::daemon, {xid(Cause::hardware, "Xid 48"), xid(Cause::hardware, "Xid 79")});
  add(Stage::epilog, {xid(Cause::hardware, "Xid 79")});
  const auto has_detail = [](const char* detail) { return testing::Field(&Finding::detail, detail); };
  EXPECT_THAT(report().tries[0].afterwards, ElementsAre(has_detail("Xid 79"), has_detail("Xid 48")));
  records.back().findings.push_back(xid(Cause::hardware, "Xid 48, 3 messages"));
  EXPECT_THAT(report().tries[0].afterwards, ElementsAre(has_detail("Xid 79"), has_detail("Xid 48, 3 messages")));
}

TEST_F(Verdicts, ControlCharactersDoNotReachTheTerminal) {
  add(Stage::postmortem).verdict = {.cause = JobCause::program, .evidence = "a\x1b[2J\nb", .advice = "c\x1b\n"};
  EXPECT_EQ(join(to_text(report())).find_first_of("\x1b\n"), std::string::npos);
}

}  // namespace
}  // namespace sanity::report
