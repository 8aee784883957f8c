#include "report/summary.hpp"

#include <gmock/gmock.h>

namespace sanity::report {
namespace {

// As a run has them: every GPU's own work first, and what they did together last.
Findings of_two_models(int gpus, Verdict together) {
  Findings findings;
  for (const char* model : {"megatron", "resnet"}) {
    for (int gpu = 0; gpu < gpus; ++gpu)
      findings.push_back(
          {.check = model, .node = "n1", .device = "gpu" + std::to_string(gpu), .verdict = Verdict::pass});
  }
  findings.push_back({.check = "allreduce", .verdict = Verdict::skipped});
  findings.push_back({.check = "megatron", .verdict = together});
  findings.push_back({.check = "resnet", .verdict = Verdict::pass});
  return findings;
}

Lines rows_of(const Findings& findings) {
  Lines rows = tabulate(findings);
  for (std::string& row : rows) row = join(split(row, " "), " ");
  return rows;
}

TEST(TableOfFindings, AModelOnOneGpuIsListedOnce) {
  EXPECT_EQ(rows_of(of_two_models(1, Verdict::pass)),
            (Lines{"megatron n1 gpu0 pass", "resnet n1 gpu0 pass", "allreduce skipped"}));
}

TEST(TableOfFindings, TheJointStepsOfAModelFollowItsGpusAndTheirFailureIsNeverLeftOut) {
  EXPECT_EQ(rows_of(of_two_models(2, Verdict::pass)),
            (Lines{"megatron n1 gpu0 pass", "megatron n1 gpu1 pass", "megatron together pass", "resnet n1 gpu0 pass",
                   "resnet n1 gpu1 pass", "resnet together pass", "allreduce skipped"}));
  EXPECT_EQ(rows_of(of_two_models(1, Verdict::fault)).at(1), "megatron together fault");
}

}  // namespace
}  // namespace sanity::report
