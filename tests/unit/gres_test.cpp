#include "prolog/gres.hpp"

#include <gtest/gtest.h>

#include "tests/unit/scratch.hpp"

namespace sanity {
namespace {

Selection on_n2(const std::string& gres_conf, std::string_view indices, std::string_view visible = "") {
  const Scratch folder;
  folder.write("more.conf", "Name=gpu File=/dev/nvidia[6-7]\n");
  return select_job_gpus(indices, visible, "n2", folder.write("gres.conf", gres_conf));
}

Selection gpus(GpuNumbering numbering, std::vector<std::string> ids) {
  return {DeviceKind::cuda, numbering, std::move(ids)};
}

TEST(JobGpus, AJobWithoutGpusGetsTheCpuOnAGpuNode) {
  EXPECT_EQ(on_n2("Name=gpu File=/dev/nvidia[0-7]", "").kind, DeviceKind::cpu);
}

TEST(JobGpus, DetectedGpusAreInTheOrderOfTheBus) {
  EXPECT_EQ(on_n2("AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-7]", "1,3"), gpus(GpuNumbering::pci_order, {"1", "3"}));
}

TEST(JobGpus, ListedGpusAreInTheOrderOfTheirFiles) {
  const std::string conf =
      "# two kinds\r\nNodeName=n1 Name=gpu File=/dev/nvidia[0-7]\r\n"
      "nodename=n[2-3] name=GPU \\\r\n  file=\"/dev/nvidia[2,5]\"  # the rest drive screens\r\n"
      "NodeName=n2 Name=nic File=/dev/ib0\r\n\r\nInclude more.conf\r\n";
  EXPECT_EQ(on_n2(conf, "1,3"), gpus(GpuNumbering::minor, {"5", "7"}));
}

TEST(JobGpus, ANodeCanSwitchDetectionOff) {
  EXPECT_EQ(on_n2("AutoDetect=nvml\nNodeName=n2 AutoDetect=off Name=gpu File=/dev/nvidia4", "0"),
            gpus(GpuNumbering::minor, {"4"}));
}

TEST(JobGpus, MigInstancesGoByUuid) {
  EXPECT_EQ(on_n2("AutoDetect=nvml", "4,5", "MIG-a,MIG-b"), gpus(GpuNumbering::uuid, {"MIG-a", "MIG-b"}));
}

TEST(JobGpus, AnIndexPastTheFilesIsNotGuessedAt) {
  EXPECT_THROW(on_n2("Name=gpu File=/dev/nvidia0", "1"), InputError);
}

}  // namespace
}  // namespace sanity
