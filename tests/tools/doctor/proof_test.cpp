#include "tools/doctor/proof.hpp"

#include <functional>

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace sanity::doctor {
namespace {

ProofFacts sound_job() {
  const Record prolog{.stage = Stage::prolog, .measurements = {{.check = "host", .outcome = Outcome::verified}}};
  return {.end = ProofEnd::ended,
          .sbatch_has_option = true,
          .job = 7,
          .node = "n1",
          .state = "COMPLETED",
          .output = "sanity-check: passed\nsanity-check-doctor: request plugin\n",
          .records = {{prolog, {.stage = Stage::gate}, {.stage = Stage::epilog}}}};
}

// The plugin, prolog, gate and epilog, and then each diagnostic.
std::string proof_after(const std::function<void(ProofFacts&)>& change) {
  ProofFacts facts = sound_job();
  change(facts);
  const Proof proof = judge_proof(facts);
  std::string text = fmt::format("{} {} {} {}", name_of(proof.plugin), name_of(proof.prolog), name_of(proof.gate),
                                 name_of(proof.epilog));
  for (const Diagnostic& one : proof.diagnostics) text += fmt::format("; {} {}", name_of(one.severity), one.topic);
  return text;
}

TEST(Proof, NeedsARecordOfEachStage) {
  EXPECT_EQ(proof_after([](ProofFacts&) {}), "ran ran ran ran; note proof");
  EXPECT_EQ(proof_after([](ProofFacts& job) { job.records->pop_back(); }),
            "ran ran ran missing; mistake proof of the epilog");
  EXPECT_EQ(proof_after([](ProofFacts& job) { job.records->erase(job.records->begin() + 1); }),
            "ran ran missing ran; mistake proof of the gate");
  EXPECT_EQ(proof_after([](ProofFacts& job) { job.records->clear(); }),
            "ran missing missing unknown; mistake proof of the prolog");
}

TEST(Proof, AGateThatCouldNotStartItsStepHasNotRun) {
  EXPECT_EQ(proof_after([](ProofFacts& job) { job.records->push_back({.stage = Stage::confirm}); }),
            "ran ran missing ran; mistake proof of the gate");
}

TEST(Proof, BlamesThePluginAndNotWhatDependsOnIt) {
  for (const char* output : {"sanity-check-doctor: request", "sanity-check-doctor: plugin"}) {
    EXPECT_EQ(proof_after([&](ProofFacts& job) {
                job.records->erase(job.records->begin() + 1);
                job.output = output;
              }),
              "missing ran missing ran; mistake proof of the plugin");
  }
}

TEST(Proof, WhatCouldNotBeSeenIsNeitherProvedNorAMistake) {
  for (const ProofEnd end :
       {ProofEnd::refused, ProofEnd::not_started, ProofEnd::removed, ProofEnd::not_ended, ProofEnd::interrupted})
    EXPECT_EQ(proof_after([&](ProofFacts& job) { job.end = end; }), "unknown unknown unknown unknown; warning proof");
  EXPECT_EQ(proof_after([](ProofFacts& job) { job.records.reset(); }), "ran unknown unknown unknown; warning proof");
  EXPECT_EQ(proof_after([](ProofFacts& job) {
              job.records->clear();
              job.output = "";
            }),
            "unknown unknown unknown unknown; warning proof");
  EXPECT_EQ(proof_after([](ProofFacts& job) {
              job.records = {{{.stage = Stage::prolog, .action = JobAction::stopped}}};
              job.output = "";
            }),
            "unknown ran unknown unknown; warning proof");
}

}  // namespace
}  // namespace sanity::doctor
