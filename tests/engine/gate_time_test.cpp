#include "store/job_records.hpp"
#include "tests/engine/a_job.hpp"

namespace sanity::engine {
namespace {

class GateOfAnSrun : public AJob {
 protected:
  double recorded_seconds(double claimed, std::int64_t job_age) {
    slurm.the_job.batch = false;
    store::JobFolder(7, config.run_dir).save(Record{.job = 7, .time = std::time(nullptr) - job_age});
    StageArguments of_step = arguments();
    of_step.batch = false;
    run_root_side(slurm, config, step, of_step, {.kind = MessageKind::saw, .seconds = claimed});
    const Job& job = slurm.the_job;
    return store::JobRecords(config.state_dir).read(7, job.restart, Stage::gate, job.nodes.front()).value().seconds;
  }
};

TEST_F(GateOfAnSrun, TookAsLongAsItsOwnerSays) {
  EXPECT_NEAR(recorded_seconds(100, 200), 100, 30);
}

TEST_F(GateOfAnSrun, TookNoLongerThanTheJobHasRun) {
  EXPECT_LT(recorded_seconds(1e9, 2), 60);
}

}  // namespace
}  // namespace sanity::engine
