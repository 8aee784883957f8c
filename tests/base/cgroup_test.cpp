#include "base/cgroup.hpp"

#include <gmock/gmock.h>

#include "tests/support/scratch.hpp"

namespace sanity {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Cgroups : public testing::Test {
 protected:
  Cgroups() {
    root.write("proc/self/mounts",
               "cgroup /covered/devices cgroup rw,devices 0 0\ncgroup /v1/devices cgroup rw,devices 0 0\n"
               "cgroup /v1/cpu cgroup rw,cpu,cpuacct 0 0\ncgroup /v1/memory cgroup rw,memory 0 0\n"
               "cgroup2 /v2 cgroup2 rw,nsdelegate 0 0\n");
  }

  std::vector<std::filesystem::path> outside(const std::string& membership) const {
    root.write("proc/self/cgroup", membership);
    return groups_outside_step(root.path());
  }

  Scratch root;
};

TEST_F(Cgroups, OnVersion1TheWayOutIsAboveSlurmsGroups) {
  EXPECT_THAT(outside("5:devices:/box/slurm_n1/uid_0/job_7/step_0/task_0\n4:cpu,cpuacct:/slurm/uid_0/job_7\n"
                      "3:memory:/system.slice/slurmd.service\n0::/\n"),
              ElementsAre(root.path() / "v1/devices/box", root.path() / "v1/cpu"));
}

TEST_F(Cgroups, OnVersion2ItIsTheScopesSystemLeafHoweverTheJobIsNamed) {
  for (const char* job : {"job_7/step_0/user/task_0", "s8FJ2K9DMX1A00/step_batch/slurm"}) {
    EXPECT_THAT(outside(std::string("0::/system.slice/slurmstepd.scope/") + job + "\n"),
                ElementsAre(root.path() / "v2/system.slice/slurmstepd.scope/system"));
  }
}

TEST_F(Cgroups, GroupsThatAreNotSlurmsAreNeverLeft) {
  EXPECT_THAT(outside("5:devices:/ci/runner/job_7\n0::/system.slice/slurmd.service\n"), IsEmpty());
}

TEST_F(Cgroups, TheTightestLimitAboveDecidesAndPageCacheIsFree) {
  root.write("proc/self/cgroup", "0::/job/step/task\n");
  root.write("v2/job/step/task/memory.max", "max\n");
  EXPECT_EQ(memory_headroom_bytes(root.path()), std::nullopt);
  root.write("v2/job/step/memory.max", "900\n");
  root.write("v2/job/memory.max", "1000\n");
  root.write("v2/job/memory.stat", "anon 300\nfile 600\nshmem 50\n");
  EXPECT_EQ(memory_headroom_bytes(root.path()), 650);
}

TEST_F(Cgroups, Version1CountsItsChildrenOnceAndHasANumberForNoLimit) {
  root.write("proc/self/cgroup", "3:memory:/job\n");
  root.write("v1/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(memory_headroom_bytes(root.path()), std::nullopt);
  root.write("v1/memory/job/memory.limit_in_bytes", "1000\n");
  root.write("v1/memory/job/memory.stat", "rss 10\nshmem 20\ntotal_rss 300\ntotal_shmem 50\n");
  EXPECT_EQ(memory_headroom_bytes(root.path()), 650);
}

}  // namespace
}  // namespace sanity
