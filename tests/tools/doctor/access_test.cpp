#include "tools/doctor/access.hpp"

#include <sched.h>

#include <cerrno>
#include <thread>

#include <gmock/gmock.h>

#include "tests/support/scratch.hpp"

namespace sanity::doctor {
namespace {

std::vector<std::string> said_of(const AccessFacts& access) {
  std::vector<std::string> lines;
  for (const Diagnostic& diagnostic : judge_access(access)) {
    lines.push_back(std::string(name_of(diagnostic.severity)) + " " + diagnostic.topic + ": " + diagnostic.text);
  }
  return lines;
}

TEST(Access, OpensEachFileOfTheNodesGpus) {
  const Scratch root;
  const std::string dev = root.write("dev/nvidia0", "").parent_path();
  root.write("dev/nvidia1/a folder cannot be opened for writing", "");
  const auto conf = root.write("gres.conf", "NodeName=n1 Name=gpu File=" + dev + "/nvidia[0-2]\n");
  std::vector<int> errors;
  for (const GpuFile& gpu : survey_access("n1", conf, root.path()).gpus) errors.push_back(gpu.error);
  EXPECT_THAT(errors, testing::ElementsAre(0, EISDIR, ENOENT));
  EXPECT_THAT(survey_access("n2", conf, root.path()).gpus, testing::IsEmpty());
}

TEST(Access, CountsTheCpusThatItMayUse) {
  const Scratch root;
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(survey_access("n1", root.path() / "gres.conf", root.path()).cpus, 1);
  });
}

TEST(Access, SaysWhatItGot) {
  EXPECT_THAT(said_of({.cpus = 96, .cpus_online = 96, .gpus = {{"/dev/nvidia0"}, {"/dev/nvidia1"}}}),
              testing::ElementsAre("note access: Root's checks open 2 GPUs and run on 96 of 96 CPUs."));
}

TEST(Access, ADeniedGpuIsAMistake) {
  EXPECT_THAT(said_of({.cpus = 4, .cpus_online = 4, .gpus = {{"/dev/nvidia0"}, {"/dev/nvidia1", EPERM}}}),
              testing::ElementsAre(testing::StartsWith("mistake GPUs: Root's checks cannot open /dev/nvidia1: "),
                                   testing::HasSubstr("open 1 GPU and")));
}

TEST(Access, StayingInTheStepIsAMistakeIfThatCostsAnything) {
  EXPECT_THAT(said_of({"read-only", 1, 96}).front(), testing::StartsWith("mistake cgroup"));
  EXPECT_THAT(said_of({"read-only", 96, 96}).front(), testing::StartsWith("warning cgroup"));
}

TEST(Access, GpusThatAreNoGresAndFilesThatCannotBeReadAreWarnings) {
  const Scratch root;
  root.write("dev/nvidiactl", "");
  root.write("slurm.conf", "NodeName=n1 CPUs=4\n");
  const auto first_diagnostic = [&](const std::string& gres_conf) {
    return said_of(survey_access("n1", root.write("gres.conf", gres_conf), root.path())).front();
  };
  EXPECT_THAT(first_diagnostic("AutoDetect=nvml"), testing::StartsWith("warning GRES: Slurm does not hand out"));
  EXPECT_THAT(first_diagnostic("Include absent"), testing::StartsWith("warning GRES: No GPU was opened"));
}

}  // namespace
}  // namespace sanity::doctor
