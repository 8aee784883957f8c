// Checks that a step asks for in the middle of its job.
#include "store/job_records.hpp"
#include "tests/engine/a_job.hpp"

namespace sanity::engine {
namespace {

class AStepInMidJob : public AJob {
 protected:
  void ask_for_checks() {
    const StageArguments asked{7, encode_request(request), false, true};
    const Message account = account_of(run_gate(slurm_for_user(), context_of(config, slurm.the_job, asked)));
    step_starts = run_root_side(slurm, config, step, asked, account) == MessageKind::run;
  }

  void expect_the_job_goes_on() {
    EXPECT_EQ(slurm.the_job.state, "RUNNING");
    EXPECT_THAT(step.output, testing::Not(testing::HasSubstr("job was stopped")));
    EXPECT_THAT(drained_nodes(), testing::IsEmpty());
    const Record record = confirmation();
    EXPECT_EQ(std::pair(record.action, record.would_do), std::pair(JobAction::ran, JobAction::ran));
  }

  Record confirmation() const {
    for (const Record& record : store::JobRecords(config.state_dir).read_job(7).records) {
      if (record.stage == Stage::confirm) return record;
    }
    throw std::logic_error("no confirmation was kept");
  }

  bool step_starts = false;
};

TEST_F(AStepInMidJob, IsStoppedAloneInABatchJobAndInAnAllocation) {
  slurm.hardware.gpus["n2"] = Ailment::wrong;
  for (const bool batch : {true, false}) {
    slurm.the_job.batch = batch;
    step.output.clear();
    ask_for_checks();
    EXPECT_FALSE(step_starts);
    EXPECT_THAT(step.output, testing::HasSubstr("the step was stopped: while it ran, gemm"));
    EXPECT_THAT(admin_comment(), testing::StartsWith("[sanity#0 ran while it ran, gemm"));
    expect_the_job_goes_on();
  }
}

TEST_F(AStepInMidJob, IsStoppedAloneWhenSlurmCannotBeTold) {
  slurm.hardware.gpus["n2"] = Ailment::wrong;
  step.on_hold = [&] { slurm.broken = {"job"}; };
  ask_for_checks();
  EXPECT_FALSE(step_starts);
  expect_the_job_goes_on();
}

TEST_F(AStepInMidJob, RunsIfItOnlyWantsAWarning) {
  slurm.hardware.gpus["n2"] = Ailment::wrong;
  request.on_fail = OnFail::warn;
  ask_for_checks();
  EXPECT_TRUE(step_starts);
  expect_the_job_goes_on();
}

TEST_F(AStepInMidJob, RunsWhereTheSiteObservesAndIsNoJobThatEnforcingWouldStop) {
  slurm.hardware.gpus["n2"] = Ailment::wrong;
  config.policy.mode = Mode::observe;
  ask_for_checks();
  EXPECT_TRUE(step_starts);
  EXPECT_EQ(admin_comment(), "");
  expect_the_job_goes_on();
}

TEST_F(AStepInMidJob, IsNotToldThatALowFigureWentAwayWhenRootSawItToo) {
  slurm.hardware.network.ill["n2"] = Ailment::slow;
  const StageArguments asked{7, encode_request(request), false, true};
  const Message account{.kind = MessageKind::saw,
                        .findings = {{.check = "allreduce", .verdict = Verdict::slow, .reason = Reason::slow}}};
  EXPECT_EQ(run_root_side(slurm, config, step, asked, account), MessageKind::run);
  EXPECT_THAT(step.output, testing::HasSubstr("while other work ran there"));
  EXPECT_THAT(step.output, testing::HasSubstr("It was slow again"));
  EXPECT_THAT(step.output, testing::Not(testing::HasSubstr("did not come back")));
}

}  // namespace
}  // namespace sanity::engine
