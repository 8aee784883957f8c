#include "tests/probes/nvml/gpu_node.hpp"

namespace sanity::probes {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::Pair;

class Presence : public GpuNode {
 protected:
  std::string own() {
    look();
    std::string positions;
    for (Reading& gpu : last.readings) {
      if (gpu.numbers["own"] == 1) positions += gpu.subject.back();
    }
    return positions;
  }
};

TEST_F(Presence, AHealthyNodePassesAndNamesItsGpus) {
  script("3.processes 2");
  EXPECT_THAT(look(), says("pass 8 GPUs, at most 41 C"));
  const Reading& gpu = last.readings.at(3);
  EXPECT_EQ(gpu.subject, "gpu3");
  const std::map<std::string, std::string> identity = {
      {"bus_id", "0000:41:00.0"},  {"uuid", "GPU-3-0"},
      {"serial", "1650003"},       {"model", "NVIDIA H200"},
      {"vbios", "96.00.A5"},       {"driver", "580.1.2"},
      {"gsp_firmware", "580.1.2"}, {"part_number", "695-2G520-0280-001"}};
  EXPECT_THAT(gpu.facts, IsSupersetOf(identity));
  EXPECT_THAT(gpu.numbers, Contains(Pair("processes", 2)));
}

TEST_F(Presence, EveryNumberingFindsTheJobsOwn) {
  EXPECT_EQ(own(), "01234567");
  environment["CUDA_VISIBLE_DEVICES"] = "5,GPU-2,-1,0";
  EXPECT_EQ(own(), "25");
  environment["CUDA_VISIBLE_DEVICES"] = "";
  EXPECT_EQ(own(), "");
  give_job(GpuNumbering::pci_order, {"0", "1"});
  EXPECT_EQ(own(), "01");
  give_job(GpuNumbering::minor, {"0", "1"});
  EXPECT_EQ(own(), "67");
  give_job(GpuNumbering::uuid, {"GPU-4-0", "MIG-2", "MIG-GPU-6-0/1/0"});
  EXPECT_EQ(own(), "246");
  order.selection = {};
  EXPECT_EQ(own(), "");
}

TEST_F(Presence, AnotherJobsSickGpuIsNotThisJobs) {
  give_job(GpuNumbering::minor, {"0"});
  script("0.remap_failed 1  1.processes 3  2.nvmlDeviceGetClockInfo 16");
  EXPECT_THAT(prolog(), says("pass 8 GPUs present, 1 examined"));
}

TEST_F(Presence, ALostGpuIsTheNodesFaultWhoeverHasIt) {
  order.selection = {};
  for (const char* loss : {"3.status 15", "3.status 999", "3.nvmlDeviceGetClockInfo 15"}) {
    script(loss);
    EXPECT_THAT(look(), says("fault gpu3 lost", "(0000:41:00.0)")) << loss;
  }
}

TEST_F(Presence, AGpuThatReadsAsAllOnesIsOffTheBus) {
  root.write(on_bus(5) + "/config", "\xff\xff\xff\xff");
  root.write(on_bus(4) + "/config", "\xde\x10\x35\x23");
  EXPECT_THAT(look(), says("fault gpu5 lost, silent on the PCI bus"));
}

TEST_F(Presence, AGpuThatTheDriverCouldNotStartKeepsItsPlace) {
  script("2.listed 0");
  EXPECT_THAT(look(), says("fault gpu2 missing from the driver", "(0000:31:00.0) [settles]"));
}

TEST_F(Presence, ALostGpuKeepsItsPlaceWhereNoBusIsShown) {
  remove("sys/bus");
  root.write("dev/nvidiactl", "");
  script("2.status 15");
  EXPECT_THAT(look(), says("fault gpu2 lost"));
}

TEST_F(Presence, AVanishedGpuIsCountedAgainstGresAndExpectation) {
  look();
  remove(on_bus(6));
  script("6.listed 0");
  EXPECT_THAT(look(), says("fault 1 GPU missing: found 7, Slurm has 8, none at 0000:71:00.0"));
  context.gres_gpus = 0;
  expect.gpus = 8;
  EXPECT_THAT(look(), says("fault 1 GPU missing: found 7, expected 8, none at 0000:71:00.0"));
  expect.gpus = 7;
  EXPECT_THAT(look(), says("pass 7 GPUs"));
}

TEST_F(Presence, AVanishedGpuIsMissedWhereSlurmsCountAloneProvesNothing) {
  const auto after_loss = [&](const GresHints& gres, const std::string& lines, bool rebooted = false) {
    context.gres_gpus = static_cast<int>(gres.minors.size());
    context.gres = gres;
    plug(address(6), "0x10de", "0x030200");
    script(lines);
    EXPECT_THAT(look(), says("pass"));
    remove(on_bus(6));
    script(lines + " 6.listed 0");
    if (rebooted) reboot();
    return look();
  };
  EXPECT_THAT(after_loss({.count = 8}, "", true), says("fault 1 GPU missing: found 7, Slurm has 8, none at 0000:71"));
  EXPECT_THAT(after_loss({.count = 14}, "0.mig 1"), says("fault 1 GPU missing: none at 0000:71"));
  EXPECT_THAT(after_loss({.count = 2, .minors = {0, 1}}, ""), says("fault 1 GPU missing: none at 0000:71"));
  EXPECT_THAT(after_loss({.count = 2, .minors = {2, 3}}, ""), says("pass"));
  EXPECT_THAT(after_loss({.dynamic = true}, "", true), says("pass"));
  EXPECT_THAT(after_loss({}, ""), says("warn 1 GPU missing"));
  EXPECT_THAT(after_loss({.dynamic = true}, ""), says("fault 1 GPU missing"));
  EXPECT_THAT(look(), says("fault 1 GPU missing"));
  EXPECT_THAT(look_after_resume(), says("pass"));
}

TEST_F(Presence, MigInstancesOfAWithheldGpuAreNotMissingGpus) {
  context.gres_gpus = 14;
  remove("dev/nvidia7");
  script("0.listed 0");
  root.write("proc/driver/nvidia/capabilities/gpu7/mig/gi1/access", "");
  EXPECT_THAT(look(), says("pass 7 GPUs"));
}

TEST_F(Presence, ADisplayAdapterWithoutADriverTakesNoPlace) {
  plug("0000:03:00.0", "0x10de", "0x030000");
  environment["CUDA_VISIBLE_DEVICES"] = "0";
  context.gres_gpus = 0;
  EXPECT_THAT(look(), says("pass 8 GPUs present, 1 examined"));
  script("0.status 15");
  EXPECT_THAT(look(), says("fault gpu0 lost", "(0000:11:00.0)"));
}

TEST_F(Presence, AGpuWithoutADriverIsAFaultOnlyIfSlurmLacksIt) {
  plug("0000:a1:00.0", "0x10de", "0x030200");
  EXPECT_THAT(look(), says("warn gpu8 has no driver"));
  context.gres_gpus = 9;
  EXPECT_THAT(look(), says("fault gpu8 missing from the driver"));
  root.write("sys/bus/pci/devices/0000:a1:00.0/device", "0x102d\n");
  EXPECT_THAT(look(), Contains(testing::StartsWith("fault 1 GPU missing")));
  context.gres_gpus = 0;
  EXPECT_THAT(look(), says("warn a GPU of another model has no driver (0000:a1:00.0)"));
}

TEST_F(Presence, ACpuNodesDisplayAdapterNeedsNoDriver) {
  remove("sys/bus");
  plug("0000:03:00.0", "0x10de", "0x030000");
  script("nvmlInit_v2 9");
  EXPECT_THAT(prolog(), Contains(testing::StartsWith("fault driver not loaded")));
  context.gres_gpus = 0;
  EXPECT_THAT(prolog(), says("skipped this node has only a display adapter"));
}

TEST_F(Presence, GpusKeptFromUsAreNotMissing) {
  remove("dev/nvidia7");
  for (const char* hidden : {"0.listed 0", "0.status 4"}) {
    script(hidden);
    EXPECT_THAT(look(), says("pass 7 GPUs")) << hidden;
  }
}

TEST_F(Presence, AVirtualMachinesGpuIsNotOurs) {
  plug("0000:a1:00.0", "0x10de", "0x030200");
  std::filesystem::create_symlink("../../drivers/vfio-pci", root.path() / "sys/bus/pci/devices/0000:a1:00.0/driver");
  EXPECT_THAT(look(), says("pass 8 GPUs"));
}

TEST_F(Presence, ANodeWithoutGpusIsSkippedWithoutStartingNvml) {
  remove("sys/bus");
  script("nvmlInit_v2 -1");
  EXPECT_THAT(look(), says("fault 8 GPUs missing"));
  context.gres_gpus = 0;
  EXPECT_THAT(look(), says("skipped this node has no NVIDIA GPU"));
}

TEST_F(Presence, TheDriversFailureIsAFaultAndOursIsNot) {
  script("nvmlInit_v2 9");
  EXPECT_THAT(look(), says("fault driver not loaded [settles]"));
  script("nvmlInit_v2 18");
  EXPECT_THAT(look(), says("fault driver mismatch", "reboot the node"));
  script("nvmlInit_v2 4");
  EXPECT_THAT(look(), says("inconclusive 8 GPUs on the bus", "Insufficient Permissions"));
  remove("lib/libnvidia-ml.so.1");
  std::filesystem::create_symlink(SANITY_STAND_INS "/worker-without-nvml", root.path() / "lib/libnvidia-ml.so.1");
  EXPECT_THAT(look(), says("inconclusive 8 GPUs on the bus", "cannot load libnvidia-ml.so.1"));
}

TEST_F(Presence, ASelectionThatNamesNoGpuIsInconclusive) {
  give_job(GpuNumbering::pci_order, {"8"});
  EXPECT_THAT(look(), says("inconclusive the job's GPU 8 is not among"));
}

TEST_F(Presence, WhereTheJobsGpusAreUnknownAllAreStillCounted) {
  order.selection = {DeviceKind::cuda, GpuNumbering::minor, {}, GpuMapping::unknown, "why"};
  script("2.remap_failed 1");
  EXPECT_THAT(look(), says("inconclusive only counted: why"));
  script("2.status 15");
  EXPECT_THAT(look(), says("fault gpu2 lost"));
}

TEST_F(Presence, GpusThatAreNoGresAreAllExamined) {
  order.selection = {.kind = DeviceKind::cuda, .mapping = GpuMapping::no_gres};
  script("2.remap_failed 1");
  EXPECT_THAT(look(), says("fault gpu2"));
}

TEST_F(Presence, APrologInTheJobsCgroupAndAnEpilogOutsideItExamineTheSameGpu) {
  give_job(GpuNumbering::minor, {"2"});
  std::string hidden;
  for (const int gpu : {0, 1, 2, 3, 4, 6, 7}) {
    hidden += std::to_string(gpu) + ".listed 0\n";
    remove("dev/nvidia" + std::to_string(7 - gpu));
  }
  script(hidden + "5.remap_failed 1");
  EXPECT_THAT(prolog(), says("fault gpu0"));
  script("5.remap_failed 1");
  const Lines after = epilog();
  EXPECT_THAT(after, says("fault gpu5"));
  // It was there before the job.
  EXPECT_THAT(after, testing::Not(says("fault", "[hardware]")));
}

TEST_F(Presence, ABuildWithoutNvmlStillCountsTheBus) {
  worker = SANITY_STAND_INS "/worker-without-nvml";
  EXPECT_THAT(look(), says("inconclusive 8 GPUs on the bus", "without nvml.h"));
  expect.gpus = 9;
  EXPECT_THAT(look(), Contains(testing::StartsWith("fault 1 GPU missing")));
  remove("sys/bus");
  expect.gpus = context.gres_gpus = 0;
  EXPECT_THAT(look(), says("skipped"));
}

TEST_F(Presence, ACallThatNeverReturnsIsNamed) {
  script("5.nvmlDeviceGetRemappedRows -1");
  order.hang_seconds = 3;
  EXPECT_THAT(look(), says("hung in nvmlDeviceGetRemappedRows on gpu5"));
}

TEST_F(Presence, TheDrillLosesOneOfTheJobsGpus) {
  give_job(GpuNumbering::pci_order, {"4", "6"});
  order.drills = {{.kind = "gpu-lost", .device = 1}};
  EXPECT_THAT(look(), says("fault gpu6 lost"));
  EXPECT_EQ(last.drill, "gpu-lost");
}

TEST_F(Presence, OnlyTheLossOfItsOwnGpuExplainsAJobsFailure) {
  give_job(GpuNumbering::minor, {"4"});
  prolog();
  script("3.status 15");
  EXPECT_THAT(epilog(), says("fault gpu3 lost", "[hardware]"));
  script("");
  prolog();
  script("4.status 15");
  EXPECT_THAT(epilog(), says("fault gpu4 lost", "(0000:51:00.0)"));
  script("");
  prolog();
  script("3.listed 0");
  remove(on_bus(3));
  EXPECT_THAT(epilog(), says("fault 1 GPU missing", "[hardware] [settles]"));
}

}  // namespace
}  // namespace sanity::probes
