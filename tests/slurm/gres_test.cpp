#include "slurm/gres.hpp"

#include <sys/stat.h>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/protocol/json.hpp"
#include "slurm/gres_order.hpp"
#include "tests/support/scratch.hpp"

namespace sanity::slurm {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The node n2. Along the bus, its four GPUs are /dev/nvidia2, 3, 0 and 1.
class JobGpus : public testing::Test {
 protected:
  JobGpus() {
    root.write("dev/nvidiactl", "");
    for (int position = 0; position < 4; ++position) plug(position, "NVIDIA H100 80GB HBM3");
    configure("", "");
  }

  static int minor_at(int position) { return (position + 2) % 4; }
  static std::string record_at(int position) {
    return fmt::format("proc/driver/nvidia/gpus/0000:{}a:00.0/information", position + 1);
  }
  void plug(int position, const std::string& model, const std::string& more = "") {
    root.write(record_at(position),
               fmt::format("Model: \t\t {}\nBus Location: \t 0000:{}a:00.0\nDevice Minor: \t {}\n{}", model,
                           position + 1, minor_at(position), more));
    root.write(fmt::format("dev/nvidia{}", minor_at(position)), "");
  }
  void split_gpu(int minor, int instances) {
    for (int i = 0; i < instances; ++i) {
      for (const char* file : {"access", "ci0/access"}) {
        root.write(fmt::format("proc/driver/nvidia/capabilities/gpu{}/mig/gi{}/{}", minor, i + 1, file), "");
      }
    }
  }
  void remove(const std::string& path) { std::filesystem::remove_all(root.path() / path); }
  void configure(const std::string& slurm_conf, const std::string& gres_conf) {
    root.write("etc/slurm.conf", slurm_conf);
    root.write("etc/gres.conf", gres_conf);
  }
  std::filesystem::path conf() const { return root.path() / "etc/gres.conf"; }

  Selection select(std::string_view indices, std::string_view visible = "") const {
    return select_job_gpus(indices, visible.empty() ? indices : visible, "n2", conf(), root.path(), root.path());
  }
  void runs_slurm(const std::string& version) {
    fs::permissions(root.write("sinfo", "#!/bin/sh\necho " + version + "\n"), fs::perms::owner_all);
  }
  // The minor number of the GPU that each index stands for, with "?" where that is unknown.
  std::string order(int count) const {
    std::string text;
    for (int index = 0; index < count; ++index) {
      const Selection one = select(std::to_string(index));
      EXPECT_EQ(one.kind, DeviceKind::cuda);
      EXPECT_EQ(one.numbering, GpuNumbering::minor);
      text += one.mapping == GpuMapping::unknown ? "?" : join(one.ids, "+");
    }
    return text;
  }

  Scratch root;
};

TEST_F(JobGpus, ListedGpusAreInTheOrderOfTheirFiles) {
  configure("NodeName=n2 Gres=gpu:3",
            "Name=gpu File=/dev/nvidia[3,0]\nName=nic File=/dev/ib7\nName=gpu Files=/dev/nvidia1");
  EXPECT_EQ(order(4), "301?");
  EXPECT_EQ(select("0,2"), (Selection{DeviceKind::cuda, GpuNumbering::minor, {"3", "1"}}));
}

TEST_F(JobGpus, SlurmsSyntaxIsReadInFull) {
  root.write("etc/d/north.conf", "include last.conf\n");
  root.write("etc/last.conf", "NODENAME=n2 NAME=gpu FILE=/dev/nvidia0\n");
  root.write("etc/nodes.north", "NodeName = n[1-3]\tFeatures=\"a b\" \\ # more below\n Gres = gpu:3 # Gres=gpu:1\n");
  configure("ClusterName=North\nInclude nodes.%c\n",
            "# two kinds\r\nNodeName = n1 Name=gpu File=/dev/nvidia[0-7]\r\n"
            "nodename =n[2-3],m1 name= GPU \\\r\n  file = \"/dev/nvidia[2,5]\"  # the rest drive screens\r\n"
            "\r\nINCLUDE d/north.conf\r\n");
  EXPECT_EQ(order(3), "250");
  EXPECT_EQ(count_gres_gpus("n2", conf()), 3);
}

TEST_F(JobGpus, TypesComeInTheOrderOfSlurmConf) {
  const std::string listed = "Name=gpu Type=L4 File=/dev/nvidia[0-1]\nName=gpu Type=h100 File=/dev/nvidia[2-3]";
  configure("NodeName=n2 Gres=gpu:H100:2(S:0,1),nvme:1,gpu:l4:2", listed);
  EXPECT_EQ(order(4), "2301");
  configure("NodeName=DEFAULT Gres=gpu:h100,gpu:l4:no_consume:1,gpu:h100:1\nNodeName=n2\nNodeName=n3 Gres=gpu:9",
            listed);
  EXPECT_EQ(order(4), "230?");
  configure("NodeName=n2 Gres=gpu:4", listed);
  EXPECT_EQ(order(4), "0123");
}

TEST_F(JobGpus, SeveralTypesOnADynamicNodeAreKnownOnlyAllTogether) {
  configure("NodeName=n1 Gres=gpu:4", "Name=gpu Type=a File=/dev/nvidia0\nName=gpu Type=b File=/dev/nvidia1");
  EXPECT_EQ(order(2), "??");
  EXPECT_THAT(select("0,1").ids, ElementsAre("0", "1"));
}

TEST_F(JobGpus, LinesForAllNodesComeBeforeTheNodesOwn) {
  configure("NodeName=n2 Gres=gpu:2", "NodeName=n2 Name=gpu File=/dev/nvidia0\nName=gpu File=/dev/nvidia1");
  EXPECT_EQ(order(2), "10");
}

TEST_F(JobGpus, FilesBeyondTheCountOfSlurmConfAreLeftOut) {
  configure("NodeName=n2 Gres=gpu:a:1,gpu:b:1",
            "Name=gpu Type=a File=/dev/nvidia[0-2]\nName=gpu Type=b File=/dev/nvidia3");
  EXPECT_EQ(order(3), "03?");
  EXPECT_EQ(count_gres_gpus("n2", conf()), 2);
}

TEST_F(JobGpus, MultipleFilesTakeOnePlaceAndAMigInstanceIsOnlyPartOfItsGpu) {
  configure("NodeName=n2 Gres=gpu:4",
            "Name=gpu MultipleFiles=/dev/dri/card1,/dev/dri/renderD128,/dev/nvidia3\n"
            "Name=gpu MultipleFiles=/dev/nvidia1,/dev/nvidia-caps/nvidia-cap[147-148]\n"
            "Name=gpu MultipleFiles=/dev/nvidia1,/dev/nvidia-caps/nvidia-cap[156-157]\nName=gpu File=/dev/nvidia0");
  EXPECT_EQ(order(4), "3110");
  EXPECT_EQ(select("0,3").mapping, GpuMapping::exact);
  EXPECT_EQ(select("2").mapping, GpuMapping::part_of_gpu);
  EXPECT_EQ(count_gres_gpus("n2", conf()), 3);
  EXPECT_THAT(gres_gpu_files("n2", conf(), root.path()), ElementsAre("/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia3"));
}

TEST_F(JobGpus, AFileIsKnownByItsNameOrWhatItLinksTo) {
  std::filesystem::create_symlink("nvidia3", root.path() / "dev/slot1");
  configure("", fmt::format("Name=gpu File={0}/dev/nvidia2,{0}/dev/slot1,/dev/dri/card1,/dev/nvidia-caps/nvidia-cap3",
                            root.path().string()));
  EXPECT_EQ(order(4), "23??");
  EXPECT_EQ(count_gres_gpus("n2", conf()), 0);
}

TEST_F(JobGpus, ShardsAndMpsFollowTheirGpus) {
  configure(
      "NodeName=n2 Gres=shard:8,mps:100,gpu:2",
      "Name=shard Count=8 File=/dev/nvidia1\nName=mps Count=100 File=/dev/nvidia1\nName=gpu File=/dev/nvidia[3,1]");
  EXPECT_EQ(order(2), "31");
}

TEST_F(JobGpus, NvmlCountsAlongTheBusAndNvidiaByDeviceFile) {
  configure("NodeName=n2 Gres=gpu:4", "AutoDetect=NVML");
  EXPECT_EQ(order(5), "2301?");
  configure("NodeName=n2 Gres=gpu:h100:4", "AutoDetect = nvml\nName=gpu Type=h100 File=/dev/nvidia[0-3]");
  EXPECT_EQ(order(4), "2301");
  configure("NodeName=n2 Gres=gpu:4", "AutoDetect=nvidia\nName=gpu File=/dev/nvidia[3,1,2,0]");
  EXPECT_EQ(order(4), "0123");
  configure("NodeName=n2 Gres=gpu:4", "AutoDetect=full");
  EXPECT_EQ(order(4), "????");
  EXPECT_EQ(select("0,1,2,3").mapping, GpuMapping::exact);
}

TEST_F(JobGpus, ANodesOwnAutoDetectWinsWhereverItStands) {
  configure("", "NodeName=n2 AutoDetect=off Name=gpu File=/dev/nvidia[1,2]\nAutoDetect=nvml");
  EXPECT_EQ(order(2), "12");
  configure("", "AutoDetect=nvml\nNodeName=n2 AutoDetect=nvidia\nNodeName=n3 AutoDetect=off");
  EXPECT_EQ(order(4), "0123");
  // Without a NodeName, Slurm ignores it in a GPU's line.
  configure("", "Name=gpu AutoDetect=nvml File=/dev/nvidia[1,2]");
  EXPECT_EQ(order(2), "12");
}

TEST_F(JobGpus, ADetectedGpuThatIsLeftOutTakesNoPlace) {
  configure("NodeName=n2 Gres=gpu:3", "AutoDetect=nvml\nName=gpu File=/dev/nvidia[0-1,3]");
  EXPECT_EQ(order(4), "301?");
  configure("NodeName=n2 Gres=gpu:3", "AutoDetect=nvml");
  EXPECT_EQ(order(4), "201?");
  plug(0, "NVIDIA T400");
  configure("NodeName=n2 Gres=gpu:h100:3", "AutoDetect=nvml");
  EXPECT_EQ(order(4), "301?");
  EXPECT_THAT(gres_gpu_files("n2", conf(), root.path()),
              ElementsAre(root.path() / "dev/nvidia0", root.path() / "dev/nvidia1", root.path() / "dev/nvidia3"));
  plug(0, "NVIDIA H100 80GB HBM3", "GPU Excluded:\t Yes\n");
  configure("NodeName=n2 Gres=gpu:3", "AutoDetect=nvml");
  EXPECT_EQ(order(3), "301");
}

TEST_F(JobGpus, ListedGpusThatNvmlDoesNotMatchGoByTheirLinksAndThenTheirFiles) {
  configure("NodeName=n2 Gres=gpu:big:4",
            "AutoDetect=nvml\nName=gpu Type=big File=/dev/nvidia[3,1,0]\n"
            "Name=gpu Type=big File=/dev/nvidia2 Links=-1,0,0,0");
  EXPECT_EQ(order(4), "2013");
}

TEST_F(JobGpus, UnderRunInJobTheGpusThatCannotBeOpenedKeepTheirPlaces) {
  for (const char* file : {"dev/nvidia0", "dev/nvidia2"}) remove(file);
  configure("PrologFlags=Alloc,RunInJob\nNodeName=n2 Gres=gpu:4", "AutoDetect=nvml");
  EXPECT_THAT(select("1,3").ids, ElementsAre("3", "1"));
  // In a container, slurmd never had them.
  configure("NodeName=n2 Gres=gpu:2", "AutoDetect=nvml");
  EXPECT_EQ(order(2), "31");
}

TEST_F(JobGpus, AfterADetectedGpuHasVanishedNoPlaceIsCertain) {
  configure("NodeName=n2 Gres=gpu:4", "AutoDetect=nvml");
  remove(record_at(1));
  EXPECT_EQ(order(3), "???");
  EXPECT_THAT(select("1").why_inexact, testing::HasSubstr("Slurm has 4 GPUs here, and the driver shows only 3"));
}

TEST_F(JobGpus, UuidsEndTheGuessing) {
  configure("NodeName=n2 Gres=gpu:9", "Include absent.conf");
  EXPECT_EQ(select("4,5", "GPU-a,MIG-b"), (Selection{DeviceKind::cuda, GpuNumbering::uuid, {"GPU-a", "MIG-b"}}));
}

TEST_F(JobGpus, WholeGpusBesideMigInstancesAreFoundByIndex) {
  runs_slurm("slurm 24.11.5");
  split_gpu(minor_at(3), 2);
  configure("NodeName=n2 Gres=gpu:h100:3,gpu:3g.40gb:2", "AutoDetect=nvml");
  EXPECT_EQ(order(5), "230??");
  EXPECT_EQ(select("1,4", "1,MIG-b"), (Selection{DeviceKind::cuda, GpuNumbering::minor, {"3", "MIG-b"}}));
  configure("NodeName=n2 Gres=gpu:h100:2,gpu:3g.40gb:2", "AutoDetect=nvml");
  EXPECT_EQ(order(1), "?");
}

TEST_F(JobGpus, TheRunningSlurmSaysWhereMigInstancesStand) {
  split_gpu(minor_at(0), 2);
  configure("NodeName=n2 Gres=gpu:5", "AutoDetect=nvml");
  runs_slurm("slurm-wlm 22.05.8");
  EXPECT_EQ(order(5), "??301");
  runs_slurm("slurm 23.02.7");
  EXPECT_EQ(order(5), "301??");
  runs_slurm("");
  EXPECT_EQ(order(5), "?????");
}

TEST(GresOrder, MigInstancesStandInTheirGpusPlaceOrLastByTheReleaseOfSlurm) {
  const NodeGres gres{.detect = AutoDetect::nvml};
  const std::vector<DriverGpu> found = {{.minor = 1, .mig_instances = 2}, {.minor = 0}};
  const GresPlace instance{{1}, true};
  const GresPlace whole{{0}};
  EXPECT_THAT(places_as_detected(gres, found, MigOrder::in_place), ElementsAre(instance, instance, whole));
  EXPECT_THAT(places_as_detected(gres, found, MigOrder::last), ElementsAre(whole, instance, instance));
}

TEST_F(JobGpus, WithoutGresConfOnlyADynamicNodeDetectsItsGpus) {
  configure("NodeName=n2 Gres=gpu:4", "");
  remove("etc/gres.conf");
  EXPECT_EQ(order(2), "??");
  root.write("etc/slurm.conf", "NodeName=n1");
  EXPECT_EQ(order(4), "2301");
}

TEST_F(JobGpus, WhatCannotBeReadIsNamedAndNotThrown) {
  for (const auto& [gres_conf, cause] : {std::pair("Include absent.conf", "absent.conf"),
                                         {"Name=gpu File=/dev/nvidia[0-", "brackets"},
                                         {"AutoDetect=rsmi", "another vendor"}}) {
    configure("", gres_conf);
    const Selection selection = select("0");
    EXPECT_EQ(selection.mapping, GpuMapping::unknown) << gres_conf;
    EXPECT_THAT(selection.ids, IsEmpty());
    EXPECT_THAT(selection.why_inexact, testing::HasSubstr(cause));
    EXPECT_EQ(count_gres_gpus("n2", conf()), 0);
  }
}

TEST_F(JobGpus, AHungDriverIsNotWaitedFor) {
  remove(record_at(0));
  ASSERT_EQ(mkfifo((root.path() / record_at(0)).c_str(), 0600), 0);
  EXPECT_FALSE(list_driver_gpus(root.path(), std::chrono::milliseconds(50)).has_value());
}

TEST_F(JobGpus, AJobThatAskedForNoGpuGetsTheCpu) {
  for (const char* gres_conf : {"AutoDetect=nvml", "Name=gpu File=/dev/nvidia[0-3]"}) {
    configure("NodeName=n2 Gres=gpu:4", gres_conf);
    EXPECT_EQ(select(""), Selection()) << gres_conf;
  }
}

TEST_F(JobGpus, TheCpuDoesNotStandInForGpusThatAreNoGres) {
  for (const auto& [slurm_conf, gres_conf] : {std::pair("NodeName=n2 Gres=nvme:1", "AutoDetect=nvml"),
                                              {"NodeName=n2 Gres=gpu:4", "Name=gpu Count=4"},
                                              {"", "NodeName=n1 Name=gpu File=/dev/nvidia0"}}) {
    configure(slurm_conf, gres_conf);
    EXPECT_EQ(select("").kind, DeviceKind::cuda) << slurm_conf;
    EXPECT_EQ(select("").mapping, GpuMapping::no_gres) << slurm_conf;
  }
  remove("dev");
  EXPECT_EQ(select(""), Selection());
}

TEST_F(JobGpus, AStoredSelectionKeepsItsDoubt) {
  const Selection unknown = select("7");
  ASSERT_EQ(unknown.mapping, GpuMapping::unknown);
  EXPECT_EQ(Json(unknown).get<Selection>(), unknown);
}

}  // namespace
}  // namespace sanity::slurm
