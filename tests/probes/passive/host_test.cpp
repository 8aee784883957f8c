#include <sys/stat.h>

#include <gmock/gmock.h>

#include "tests/probes/passive/node.hpp"

namespace sanity::probes {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

class Host : public Node {
 protected:
  Host() : Node("host") {
    uncorrected(0);
    root.write("proc/meminfo", "MemTotal: 1000 kB\nHardwareCorrupted:     0 kB\n");
    root.write("proc/mounts", "fs:/a /my\\040data nfs rw 0 0\nauto /home autofs rw 0 0\nfs:/s /scratch nfs rw 0 0\n");
    for (const char* folder : {"my data", "home"}) std::filesystem::create_directory(root.path() / folder);
  }

  void uncorrected(int count) { root.write(controller + "ue_count", std::to_string(count) + "\n"); }

  const std::string controller = "sys/devices/system/edac/mc/mc1/";
  const std::string failures = "sys/devices/system/node/node0/memory_failure/total";
};

TEST_F(Host, AHealthyHostSaysWhatWasLookedAt) {
  root.write(controller + "ce_count", "17000\n");
  order.site.expect.mounts = {"/my data/"};
  EXPECT_THAT(look(), IsEmpty());
  EXPECT_EQ(measurement.detail, "looked at memory errors, 1 memory controller, 1 mount");
}

TEST_F(Host, AnUncorrectedErrorHoldsUntilAResumeThoughTheCounterIsZeroed) {
  uncorrected(2);
  root.write(controller + "dimm3/dimm_ue_count", "2\n");
  root.write(controller + "dimm3/dimm_label", "CPU1_DIMM_B2\n");
  EXPECT_THAT(look(), ElementsAre("fault uncorrected memory errors: 2 on mc1 (CPU1_DIMM_B2)"));
  uncorrected(0);
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault")));
  EXPECT_THAT(look_after_resume(), IsEmpty());
}

TEST_F(Host, AnOldTotalDoesNotDrainAgainButARiseDoes) {
  uncorrected(2);
  look_after_resume();
  EXPECT_THAT(look(), IsEmpty());
  uncorrected(3);
  EXPECT_THAT(look(), ElementsAre("fault uncorrected memory errors: 1 on mc1"));
  boot("second-boot");
  uncorrected(0);
  EXPECT_THAT(look(), IsEmpty());
}

TEST_F(Host, AnUnreadableCounterIsNoResetAndReleasesNothing) {
  uncorrected(2);
  look();
  root.write(controller + "ue_count", "N/A\n");
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault")));
  look_after_resume();
  uncorrected(2);
  EXPECT_THAT(look(), IsEmpty());
}

TEST_F(Host, AnErrorUnderLoadIsTheJobsCause) {
  root.write(failures, "0\n");
  prolog();
  root.write("proc/meminfo", "HardwareCorrupted:     8 kB\n");
  root.write(failures, "2\n");
  EXPECT_THAT(epilog(), ElementsAre("fault [hardware] corrupted memory: 8 kB (HardwareCorrupted)"));
}

TEST_F(Host, PagesRetiredAsAPrecautionOnlyWarn) {
  root.write("proc/meminfo", "HardwareCorrupted:     4 kB\n");
  root.write(failures, "0\n");
  EXPECT_THAT(look(), ElementsAre(StartsWith("warn 4 kB")));
  EXPECT_THAT(look(), IsEmpty());
}

TEST_F(Host, OnAnOlderKernelTheControllersTellWhetherAPageWasLost) {
  prolog();
  root.write("proc/meminfo", "HardwareCorrupted:  2048 kB\n");
  EXPECT_THAT(epilog(), ElementsAre("warn 2048 kB of memory retired as a precaution"));
  EXPECT_THAT(look(), IsEmpty());
  root.write("proc/meminfo", "HardwareCorrupted:  2052 kB\n");
  uncorrected(1);
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault uncorrected"), StartsWith("fault corrupted memory: 4 kB")));
}

TEST_F(Host, WithNothingToTellAPoisonedPageIsAFault) {
  std::filesystem::remove_all(root.path() / controller);
  root.write("proc/meminfo", "HardwareCorrupted:     4 kB\n");
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault corrupted memory")));
}

TEST_F(Host, ALossThatWasAnsweredForMakesNoFaultOfALaterPrecaution) {
  root.write("proc/meminfo", "HardwareCorrupted:     4 kB\n");
  root.write(failures, "1\n");
  look();
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault corrupted memory")));
  look_after_resume();
  root.write("proc/meminfo", "HardwareCorrupted:     8 kB\n");
  EXPECT_THAT(look(), ElementsAre(StartsWith("warn 4 kB")));
}

TEST_F(Host, AMissingMountMaySettleAndAnAutomountersTriggerIsNoMount) {
  order.site.expect.mounts = {"/home", "/scratch"};
  EXPECT_THAT(look(), ElementsAre("fault /home is not mounted", StartsWith("fault /scratch fails: ")));
  EXPECT_TRUE(measurement.symptoms.at(0).settles);
}

TEST_F(Host, AHungMountHidesNothingElse) {
  // Opening a pipe that nobody writes to waits for ever, as on a dead server.
  ASSERT_EQ(mkfifo((root.path() / "scratch").c_str(), 0600), 0);
  order.hang_seconds = 1;
  order.site.expect.mounts = {"/scratch"};
  uncorrected(1);
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault uncorrected"), "fault /scratch hangs"));
}

}  // namespace
}  // namespace sanity::probes
