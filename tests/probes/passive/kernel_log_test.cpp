#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/judge/judge.hpp"
#include "tests/probes/passive/node.hpp"

namespace sanity::probes {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// Eight GPUs, each below a root port of its own. The job has gpu0 and gpu1.
class KernelLog : public Node {
 protected:
  KernelLog() : Node("kernel-log") {
    Measurement& gpus = beside.emplace_back(Measurement{.check = "gpu"});
    for (int gpu = 0; gpu < 8; ++gpu) {
      const std::string address = fmt::format("0000:1{}:00.0", gpu);
      plug(fmt::format("0000:00:01.{}", gpu), address, "0x10de", "0x030200");
      gpus.readings.push_back({fmt::format("gpu{}", gpu), {{"own", gpu < 2}, {"processes", 0}}, {{"bus_id", address}}});
    }
    log("Linux version 6.8.0");
  }

  void plug(const std::string& bridge, const std::string& address, const char* vendor, const char* type) {
    const std::string folder = "sys/devices/pci0000:00/" + bridge + "/" + address;
    root.write(folder + "/vendor", vendor);
    root.write(folder + "/class", type);
    std::filesystem::create_directories(root.path() / "sys/bus/pci/devices");
    std::filesystem::create_symlink(root.path() / folder, root.path() / "sys/bus/pci/devices" / address);
  }

  void log(const std::string& message, int priority = 4) {
    ring += fmt::format("{},{},1000,-;{}\n SUBSYSTEM=pci\n", priority, sequence++, message);
    root.write("dev/kmsg", ring);
  }

  void xid(int gpu, int code, const std::string& text = "Ch 00000004") {
    log(fmt::format("NVRM: Xid (PCI:0000:1{}:00): {}, pid=512, name=python, {}", gpu, code, text));
  }

  void fatal_aer(const std::string& address) {
    log("pcieport " + address + ": PCIe Bus Error: severity=Uncorrectable (Fatal), type=Data Link Layer");
  }

  void refused_access() {
    log("nvidia-nvswitch1: SXid (PCI:0000:70:00.0): 12028, Non-fatal, Link 9 egress PRIV error");
  }

  std::string ring;
  int sequence = 0;
};

TEST_F(KernelLog, AQuietLogPassesAndIsReadOnce) {
  EXPECT_THAT(look(), IsEmpty());
  EXPECT_EQ(measurement.detail, "1 new record");
  EXPECT_THAT(look(), IsEmpty());
  EXPECT_EQ(measurement.detail, "0 new records");
}

TEST_F(KernelLog, AFaultIsQuotedWithTheRestOfItsReportAndNothingElse) {
  log("NVRM: GPU at PCI:0000:13:00: GPU-5f2c");
  log(R"(audit: type=1400 name="/sys/bus/pci/devices/0000:13:00.0" comm="ann")");
  log("NVRM: GPU 0000:13:00.0: forged by ann", 12);
  xid(3, 79, "GPU has fallen off the bus.");
  log("NVRM: GPU 0000:13:00.0: GPU serial number is 1650003.");
  log("NVRM: GPU 0000:14:00.0: GPU serial number is 1650004.");
  xid(3, 31);
  for (int line = 0; line < 30; ++line) log("eth0: link up");
  xid(3, 79, "again");
  look();

  const std::string first = "NVRM: Xid (PCI:0000:13:00): 79, pid=512, name=<removed>, GPU has fallen off the bus.";
  const auto& facts = measurement.readings.at(1).facts;
  EXPECT_EQ(facts.at("line"), first);
  EXPECT_THAT(split(facts.at("lines"), "\n"),
              ElementsAre("NVRM: GPU at PCI:0000:13:00: GPU-5f2c", first,
                          "NVRM: GPU 0000:13:00.0: GPU serial number is 1650003.",
                          "NVRM: Xid (PCI:0000:13:00): 79, pid=512, name=<removed>, again"));
}

TEST_F(KernelLog, NoPartOfAProcesssNameIsQuoted) {
  const auto quoted = [&](const std::string& name) {
    log("NVRM: Xid (PCI:0000:13:00): 48, pid=1, name=" + name + ", An uncorrectable double bit error, in L2");
    look();
    return measurement.readings.at(1).facts.at("line");
  };
  const std::string clean =
      "NVRM: Xid (PCI:0000:13:00): 48, pid=1, name=<removed>, An uncorrectable double bit error, in L2";
  for (const char* name : {"", "a, b, ann-train", R"(\xc3\xa5sa, \xc3\xa5sa, ann)"}) EXPECT_EQ(quoted(name), clean);
  EXPECT_THAT(quoted("<unknown>"), HasSubstr("name=<unknown>, An"));
}

TEST_F(KernelLog, AFatalEventHoldsAfterItHasLeftTheRing) {
  xid(3, 79);
  const auto lost = ElementsAre("fault gpu3 Xid 79, fell off the bus at 0000:13:00");
  EXPECT_THAT(look(), lost);
  ring.clear();
  log("eth0: link up");
  EXPECT_THAT(look(), lost);
}

TEST_F(KernelLog, ARebootClearsItAndTheNewBootIsReadFromItsStart) {
  xid(3, 79);
  look();
  boot("second-boot");
  ring.clear();
  sequence = 0;
  xid(4, 92);
  EXPECT_THAT(look(), ElementsAre(StartsWith("warn gpu4 Xid 92")));
}

TEST_F(KernelLog, AResumeClearsOldMessagesButNotTheNext) {
  xid(3, 48);
  look();
  EXPECT_THAT(look_after_resume(), IsEmpty());
  EXPECT_THAT(look(), IsEmpty());
  xid(3, 48);
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu3 Xid 48")));
}

TEST_F(KernelLog, AnEpilogDoesNotDrainAgainForWhatWasResumed) {
  prolog();
  xid(0, 119);
  look();
  look_after_resume();
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("warn gpu0 [hardware] Xid 119")));
}

TEST_F(KernelLog, AWarningIsGivenOnce) {
  xid(2, 63);
  EXPECT_THAT(look(), ElementsAre(StartsWith("warn gpu2 Xid 63")));
  EXPECT_THAT(look(), IsEmpty());
}

TEST_F(KernelLog, OnlyTheKernelIsBelieved) {
  log("NVRM: Xid (PCI:0000:10:00): 79, GPU has fallen off the bus.", 12);
  log("audit: type=1400 name=\"/tmp/NVRM: Xid (PCI:0000:10:00): 79, GPU has fallen off the bus.\"");
  EXPECT_THAT(look(), IsEmpty());
}

TEST_F(KernelLog, OverwrittenRecordsWarnOnce) {
  look();
  ring.clear();
  sequence += 40;
  log("eth0: link up");
  EXPECT_THAT(look(), ElementsAre(StartsWith("warn 40 records were overwritten")));
  EXPECT_THAT(look(), IsEmpty());
}

TEST_F(KernelLog, TheVeryFirstLookOnlyMentionsThem) {
  ring.clear();
  log("eth0: link up");
  EXPECT_THAT(look(), IsEmpty());
  EXPECT_THAT(measurement.detail, HasSubstr("the first 1 of this boot are gone"));
}

TEST_F(KernelLog, AnUnreadableLogIsInconclusiveAndReleasesNothing) {
  xid(3, 79);
  look();
  std::filesystem::remove(root.path() / "dev/kmsg");
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu3"), StartsWith("inconclusive cannot read /dev/kmsg")));
}

TEST_F(KernelLog, AUsersBugIsToldToItsOwnJobAlone) {
  xid(0, 13);
  EXPECT_THAT(look(), IsEmpty());
  prolog();
  xid(5, 43);
  xid(1, 31);
  EXPECT_THAT(look(), IsEmpty()) << "another job's prolog";
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("warn gpu1 [application] Xid 31")));
}

TEST_F(KernelLog, NoJobIsBlamedOnASharedGpu) {
  prolog();
  beside[0].readings[1].numbers["processes"] = 1;
  log("NVRM: Xid (PCI:0000:10:00 GPU-I:02): 43, pid=7, name=serve, Ch 00000004");
  xid(1, 31);
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("warn gpu0 Xid 43"), StartsWith("warn gpu1 Xid 31")));
}

TEST_F(KernelLog, AFaultOnAnotherJobsGpuDrainsButIsNotThisJobs) {
  prolog();
  xid(6, 79);
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("fault gpu6 Xid 79")));
}

TEST_F(KernelLog, AFaultFromBeforeTheJobIsNotItsCause) {
  xid(0, 48);
  prolog();
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("fault gpu0 Xid 48")));
}

TEST_F(KernelLog, AProgramThatTripsOverBrokenHardwareHasNoBug) {
  prolog();
  xid(0, 48);
  xid(0, 45);
  xid(1, 43);
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("fault gpu0 [hardware] Xid 48")));
}

TEST_F(KernelLog, AContainedErrorEndsTheJobButCostsNoNode) {
  prolog();
  xid(1, 94);
  xid(1, 45);
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("warn gpu1 [hardware] Xid 94")));
}

TEST_F(KernelLog, OneLinkFaultOnManyGpusIsReportedByItsRoot) {
  prolog();
  for (const int gpu : {0, 1, 2}) xid(gpu, 74);
  xid(5, 79);
  xid(0, 154, "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)");
  EXPECT_THAT(epilog(), ElementsAre("fault gpu5 [hardware] Xid 79, fell off the bus at 0000:15:00, and 4 related"));
}

TEST_F(KernelLog, IndependentFaultsAreEachReported) {
  xid(2, 48);
  xid(5, 79);
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu2"), StartsWith("fault gpu5")));
}

TEST_F(KernelLog, TheLinesOfOneSxidAreOneFaultOfEveryGpuJob) {
  prolog();
  for (const char* text : {"Fatal, Link 2 buffer error", "Severity 1 Engine instance 02", "Data {0x00000001}"}) {
    log(std::string("nvidia-nvswitch0: SXid (PCI:0000:70:00.0): 19001, ") + text);
  }
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("fault [hardware] SXid 19001")));
}

TEST_F(KernelLog, AWedgedAdapterIsFoundWhateverItsPortSays) {
  root.write("sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE\n");
  prolog();
  log("mlx5_core 0000:60:00.0: poll_health:971:(pid 0): device's health compromised - reached miss count");
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("fault [hardware] mlx5, adapter firmware stopped")));
}

TEST_F(KernelLog, AerOnABridgeNamesWhatIsBelowIt) {
  plug("0000:00:03.0", "0000:60:00.0", "0x15b3", "0x020700");
  fatal_aer("0000:00:01.4");
  fatal_aer("0000:00:03.0");
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu4 AER"), StartsWith("fault AER")));
}

TEST_F(KernelLog, AerOnAnUnrelatedDeviceIsNoFault) {
  plug("0000:00:02.0", "0000:50:00.0", "0x144d", "0x010802");
  fatal_aer("0000:00:02.0");
  EXPECT_THAT(look(), ElementsAre(AllOf(StartsWith("warn AER"), HasSubstr("no GPU"))));
}

TEST_F(KernelLog, ContainmentIsAFaultOfAllThatIsBelowThePort) {
  plug("0000:00:02.0", "0000:50:00.0", "0x144d", "0x010802");
  log("pcieport 0000:00:02.0: DPC: containment event, status:0x1f05, ERR_FATAL received from 0000:50:00.0");
  EXPECT_THAT(look(), ElementsAre(AllOf(StartsWith("warn DPC"), HasSubstr("no GPU"))));
  plug("0000:00:01.4", "0000:51:00.0", "0x144d", "0x010802");
  log("pcieport 0000:00:01.4: EDR: EDR event received");
  log("pcieport 0000:00:01.4: DPC: containment event, status:0x1f05, ERR_FATAL received from 0000:51:00.0");
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu4 DPC")));
}

TEST_F(KernelLog, ADeadEfaAdapterIsNamed) {
  prolog();
  log("infiniband rdmap16s27: Admin queue is closed");
  EXPECT_THAT(epilog(), ElementsAre("fault [hardware] EFA, adapter takes no more commands at rdmap16s27"));
}

TEST_F(KernelLog, ALockupIsFollowedFromOneLookToTheNext) {
  log("watchdog: BUG: soft lockup - CPU#2 stuck for 22s! [ksoftirqd/2:25]");
  EXPECT_THAT(look(), IsEmpty());
  log("RIP: 0010:mlx5e_napi_poll+0x7a/0x710 [mlx5_core]");
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault mlx5, a CPU is stuck")));
}

TEST_F(KernelLog, ADisplayAdapterThatDoesNotStartCostsNoNode) {
  plug("0000:00:02.0", "0000:03:00.0", "0x10de", "0x030000");
  log("nvidia: probe of 0000:03:00.0 failed with error -1");
  log("NVRM: The NVIDIA probe routine failed for 1 device(s).");
  EXPECT_THAT(look(), ElementsAre(StartsWith("warn RmInitAdapter")));
  log("nvidia: probe of 0000:12:00.0 failed with error -1");
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu2 RmInitAdapter")));
}

TEST_F(KernelLog, ACancelledInSwitchAllReduceIsToldOnceToItsJob) {
  prolog();
  for (int link = 0; link < 40; ++link) {
    refused_access();
    xid(link % 2, 137);
    xid(link % 2, 94);
    xid(link % 2, 45, "Ch 00000004 caused by previous Xid 94");
  }
  EXPECT_THAT(look(), IsEmpty()) << "another job's prolog";
  EXPECT_THAT(epilog(), ElementsAre(StartsWith("warn gpu0 [application] Xid 137")));
  EXPECT_THAT(look(), IsEmpty());
}

TEST_F(KernelLog, AnotherJobsCancelIsNotThisJobsBug) {
  prolog();
  refused_access();
  xid(5, 137);
  xid(5, 94);
  EXPECT_THAT(epilog(), IsEmpty());
}

TEST_F(KernelLog, AnXid45StandsForTheXidThatItNamesOverridesIncluded) {
  xid(2, 45, "Ch 00000004 caused by previous Xid 109");
  EXPECT_THAT(look(), ElementsAre("fault gpu2 Xid 45 after Xid 109, context switch timeout at 0000:12:00"));
  order.site.event_overrides = {{"xid109", EventVerdict::warn}};
  EXPECT_THAT(look(), IsEmpty());
}

TEST_F(KernelLog, TheSiteOverridesACodeEvenWhileItIsHeld) {
  xid(2, 109);
  look();
  xid(3, 63);
  order.site.event_overrides = {{"xid109", EventVerdict::warn}, {"xid63", EventVerdict::drain}};
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu3 Xid 63")));
}

TEST_F(KernelLog, TheDrillIsMarkedWhileItHoldsAndHidesNoRealRecord) {
  order.drills = {{.kind = "gpu-lost", .device = 2}};
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu2 Xid 79")));
  EXPECT_THAT(look_after_resume(), ElementsAre(StartsWith("fault gpu2 Xid 79")));
  order.drills.clear();
  xid(4, 92);
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu2 Xid 79"), StartsWith("warn gpu4")));
  EXPECT_EQ(measurement.drill, "gpu-lost");
  EXPECT_THAT(look_after_resume(), IsEmpty());
}

TEST_F(KernelLog, TheDrillFindsTheJobsGpuByItsMinorNumber) {
  root.write("proc/driver/nvidia/gpus/0000:10:00.0/information", "Device Minor: \t 2\n");
  root.write("proc/driver/nvidia/gpus/0000:15:00.0/information", "Device Minor: \t 3\n");
  order.selection = {DeviceKind::cuda, GpuNumbering::minor, {"3"}};
  order.drills = {{.kind = "gpu-lost"}};
  EXPECT_THAT(look(), ElementsAre(StartsWith("fault gpu5 Xid 79")));
}

TEST_F(KernelLog, TheDrillNeedsNeitherGpusNorALog) {
  beside.clear();
  for (const char* folder : {"sys", "dev"}) std::filesystem::remove_all(root.path() / folder);
  order.drills = {{.kind = "gpu-lost"}};
  EXPECT_THAT(look(), testing::Contains(StartsWith("fault Xid 79")));
}

class RemedyInLog : public KernelLog {
 protected:
  // Of all that was logged since the last call.
  std::vector<Remedy> remedies() {
    look();
    std::vector<Remedy> found;
    for (const Finding& finding : judge({measurement}, {})) found.push_back(finding.remedy);
    look_after_resume();
    return found;
  }

  void recovery(const std::string& action) { xid(0, 154, "GPU recovery action changed from 0x0 (None) to " + action); }
};

TEST_F(RemedyInLog, IsThatOfTheXidAndNoneForATechniciansOrAWarning) {
  const std::map<int, Remedy> expected = {{48, Remedy::gpu_reset}, {119, Remedy::gpu_reset}, {79, Remedy::reboot},
                                          {54, Remedy::none},      {64, Remedy::none},       {63, Remedy::none}};
  for (const auto& [code, remedy] : expected) {
    xid(0, code);
    EXPECT_THAT(remedies(), ElementsAre(remedy)) << code;
  }
}

TEST_F(RemedyInLog, IsTheMostThatTheDriverAsksForUnlessTheCauseNeedsATechnician) {
  recovery("0x1 (GPU Reset Required)");
  EXPECT_THAT(remedies(), ElementsAre(Remedy::gpu_reset));
  xid(0, 48);
  recovery("0x1 (GPU Reset Required)");
  recovery("0x2 (Node Reboot Required)");
  EXPECT_THAT(remedies(), ElementsAre(Remedy::reboot));
  xid(0, 64);
  recovery("0x1 (GPU Reset Required)");
  EXPECT_THAT(remedies(), ElementsAre(Remedy::none));
  recovery("0x40 (Unheard Of)");
  EXPECT_THAT(remedies(), ElementsAre(Remedy::none));
}

TEST_F(RemedyInLog, IsHeldWithItsEvent) {
  recovery("0x2 (Node Reboot Required)");
  look();
  recovery("0x1 (GPU Reset Required)");
  look();
  EXPECT_THAT(remedies(), ElementsAre(Remedy::reboot));
}

TEST_F(RemedyInLog, IsNoneForADrill) {
  order.drills = {{.kind = "gpu-lost"}};
  EXPECT_THAT(remedies(), ElementsAre(Remedy::none));
}

}  // namespace
}  // namespace sanity::probes
