#include "core/judge/job_failure.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>

#include "core/judge/kernel_log/oom.hpp"
#include "core/policy/restart_log.hpp"

namespace sanity {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class JobFailure : public testing::Test {
 protected:
  void task_fails(const std::string& node, int status, std::int64_t milliseconds, std::uint32_t step = 0) {
    evidence.nodes[node].failures.push_back(
        {status, step, static_cast<std::uint32_t>(node.back() - '1'), milliseconds});
  }

  Finding& find(const std::string& check, Verdict verdict, Reason reason = Reason::unhealthy,
                Cause cause = Cause::none) {
    return evidence.findings.emplace_back(Finding{.check = check,
                                                  .node = "n2",
                                                  .device = "gpu3",
                                                  .verdict = verdict,
                                                  .reason = reason,
                                                  .detail = "why",
                                                  .cause = cause});
  }

  JobVerdict verdict() const { return judge_failure(evidence); }

  static constexpr int exit_1 = W_EXITCODE(1, 0);
  FailureEvidence evidence{.status = exit_1, .findings = {{.check = "gemm", .node = "n1", .verdict = Verdict::pass}}};
};

TEST_F(JobFailure, AScriptThatOnlyExitsHasNoKnownCause) {
  EXPECT_EQ(verdict().headline(),
            "no cause was found: the hardware passed every check; the script exited with status 1");
}

TEST_F(JobFailure, AScriptThatCrashesOnSoundHardwareIsThePrograms) {
  for (const int status : {W_EXITCODE(0, SIGSEGV), W_EXITCODE(128 + SIGABRT, 0)}) {
    evidence.status = status;
    EXPECT_EQ(verdict().cause, JobCause::program);
  }
  evidence.status = W_EXITCODE(0, SIGKILL);
  EXPECT_EQ(verdict().cause, JobCause::unknown);
}

TEST_F(JobFailure, TheFirstRankOfTheLatestStepIsNamed) {
  task_fails("n1", exit_1, 10, 0);
  task_fails("n2", exit_1, 900, 1);
  task_fails("n3", W_EXITCODE(0, SIGSEGV), 800, 1);
  EXPECT_EQ(verdict().cause, JobCause::program);
  EXPECT_THAT(verdict().nodes, ElementsAre("n3"));
  EXPECT_THAT(verdict().evidence,
              HasSubstr("rank 2 of step 1, on n3, was the first to fail: it was ended by signal 11"));
}

TEST_F(JobFailure, StepsThatTheScriptOrRootEndedHideNoFailure) {
  task_fails("n2", exit_1, 10, 0);
  task_fails("n1", W_EXITCODE(0, SIGTERM), 20, 1);
  task_fails("n3", exit_1, 40, 2);
  evidence.leftover_steps = {2};
  evidence.ended_milliseconds = 30;
  EXPECT_THAT(verdict().nodes, ElementsAre("n2"));
}

TEST_F(JobFailure, ARankThatSomebodyKilledIsNotBlamedNorAreThoseThatFollowed) {
  task_fails("n1", W_EXITCODE(0, SIGKILL), 10);
  task_fails("n2", exit_1, 20);
  EXPECT_EQ(verdict().cause, JobCause::unknown);
  evidence.nodes["n1"].oom_kills = 1;
  EXPECT_THAT(verdict().headline(), HasSubstr("the program failed: it ran out of memory on n1"));
}

TEST_F(JobFailure, ARanksStatusBlamesTheProgramOnlyWhereTheHardwareWasCleared) {
  task_fails("n1", exit_1, 10);
  evidence.recheck = Recheck::left_to_other_tasks;
  EXPECT_EQ(verdict().cause, JobCause::unknown);
  EXPECT_THAT(verdict().evidence, Not(HasSubstr("passed")));
  evidence.recheck = Recheck::done;
  find("allreduce", Verdict::inconclusive, Reason::checker_error);
  EXPECT_EQ(verdict().cause, JobCause::unknown);
  EXPECT_THAT(verdict().evidence, HasSubstr("the hardware could not be cleared: n2: allreduce"));
  evidence.findings.clear();
  EXPECT_THAT(verdict().headline(), HasSubstr("no cause was found: no check of the hardware was run"));
}

TEST_F(JobFailure, BrokenHardwareOutranksAllThatTheProgramDidOnIt) {
  task_fails("n1", W_EXITCODE(0, SIGSEGV), 10);
  find("kernel-log", Verdict::warn, Reason::unhealthy, Cause::application);
  EXPECT_EQ(verdict().cause, JobCause::program);
  find("gemm", Verdict::fault, Reason::wrong_result);
  EXPECT_EQ(verdict().headline(), "the hardware failed: n2: gemm gpu3 wrong result: why");
  EXPECT_EQ(verdict().device, "gpu3");
  EXPECT_THAT(verdict().advice, HasSubstr("may be wrong"));
}

TEST_F(JobFailure, WhatEndsNoJobIsNoCause) {
  const Findings healthy = evidence.findings;
  const std::vector<std::function<void()>> troubles = {
      [&] { find("gemm", Verdict::slow, Reason::slow); },
      [&] { find("memory", Verdict::fault, Reason::not_ready); },
      [&] { find("allreduce", Verdict::fault, Reason::hung).by_user = true; },
      [&] { find("kernel-log", Verdict::fault); },  // on another job's GPU
  };
  for (const auto& trouble : troubles) {
    evidence.findings = healthy;
    trouble();
    EXPECT_EQ(verdict().cause, JobCause::unknown);
    EXPECT_THAT(verdict().evidence, Not(HasSubstr("passed")));
  }
}

TEST_F(JobFailure, ALinkThatWentDownOnceIsACauseThoughItsNodeIsHealthyNow) {
  find("fabric", Verdict::warn, Reason::unhealthy, Cause::hardware);
  EXPECT_EQ(verdict().cause, JobCause::hardware);
}

TEST_F(JobFailure, APreemptionIsNoNodeFailure) {
  evidence.preempted = true;
  EXPECT_EQ(verdict().cause, JobCause::preemption);
  evidence = {.lost = {{"n3", "stopped answering"}, {"n4", "stopped answering"}}};
  EXPECT_EQ(verdict().headline(), "a node failed: n3 stopped answering, +1 more");
  EXPECT_THAT(verdict().nodes, ElementsAre("n3", "n4"));
}

TEST(OomKill, IsReadFromItsGroupAndNeverFromTheTasksName) {
  const std::string start =
      "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=user,mems_allowed=0,oom_memcg=/x,task_memcg=";
  const auto kill =
      parse_oom_kill(start + "/system.slice/slurmstepd.scope/job_7/step_0/user/task_0,task=,uid=1,pid=81,uid=1000");
  EXPECT_EQ(kill.value_or(OomKill()).job, 7U);
  EXPECT_EQ(kill.value_or(OomKill()).uid, 1000U);
  EXPECT_EQ(parse_oom_kill(start + "/s/sEKNKTV3WPV500/step_0,task=/job_9/,pid=1,uid=5").value_or(OomKill{1}).job, 0U);
  EXPECT_FALSE(parse_oom_kill(start + "/user.slice,task=/job_7/step_0,pid=81,uid=5"));
  EXPECT_FALSE(
      parse_oom_kill("oom-kill:constraint=CONSTRAINT_NONE,global_oom,task_memcg=/job_7/step_0,task=a,pid=1,uid=5"));
}

TEST(VerdictInAdminComment, StandsBesideTheEntriesAndTheSitesText) {
  RestartLog log = parse_restart_log("paid [sanity#0 requeued n2: gemm slow]");
  log.verdict = {.cause = JobCause::node_failure, .evidence = "n[1-2] stopped answering"};
  log.verdict_restart = 1;
  const std::string text =
      "paid [sanity#0 requeued n2: gemm slow] [sanity-verdict#1 node-failure n(1-2) stopped answering]";
  EXPECT_EQ(format_restart_log(log), text);
  const RestartLog read = parse_restart_log(text);
  EXPECT_EQ(read.site_text, "paid");
  EXPECT_EQ(read.verdict.cause, JobCause::node_failure);
  EXPECT_EQ(format_restart_log(read), text);
  EXPECT_EQ(format_restart_log(parse_restart_log("[sanity-verdict#x y]")), "[sanity-verdict#x y]");
}

}  // namespace
}  // namespace sanity
