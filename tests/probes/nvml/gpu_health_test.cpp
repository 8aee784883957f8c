#include "tests/probes/nvml/gpu_node.hpp"

namespace sanity::probes {
namespace {

struct Case {
  const char* name;
  const char* script;
  const char* beginning;
  const char* end = "";
};

// NOLINTNEXTLINE(misc-multiple-inheritance): this is how GoogleTest gives a fixture parameters
class OneLook : public GpuNode, public testing::WithParamInterface<Case> {};
class SecondLook : public OneLook {};

TEST_P(OneLook, Says) {
  script(GetParam().script);
  EXPECT_THAT(look(), says(GetParam().beginning, GetParam().end));
}

TEST_P(SecondLook, Says) {
  ASSERT_THAT(look(), says("pass"));
  script(GetParam().script);
  EXPECT_THAT(look(), says(GetParam().beginning, GetParam().end));
}

std::string case_name(const testing::TestParamInfo<Case>& info) {
  return info.param.name;
}

const std::vector<Case> states = {
    {"RemapFailure", "2.remap_failed 1", "fault gpu2 row remap failed; RMA candidate"},
    {"PendingRemap", "2.remap_pending 1", "fault gpu2 row remap pending"},
    {"SramThreshold", "2.sram_threshold 1", "fault gpu2 SRAM", "RMA candidate"},
    {"SixtyRetiredPages", "nvmlDeviceGetRemappedRows 3  2.field29 50  2.field30 10  3.field29 59",
     "fault gpu2 retired"},
    {"PendingRetirement", "nvmlDeviceGetRemappedRows 3  2.field31 1", "fault gpu2 page retirement pending"},
    {"RecoveryAction", "2.field230 2", "fault gpu2 needs a node reboot"},
    {"UnknownRecoveryAction", "2.field230 40", "fault gpu2 needs recovery action 40"},
    {"ImexRecoveryClearsByItself", "2.field230 5", "warn gpu2 needs its IMEX domain recovered"},
    {"DrainOfPeerTrafficClearsByItself", "2.field230 3", "warn gpu2 needs its peer traffic drained"},
    {"DrainAndReset", "2.field230 4", "fault gpu2 needs a drain and a reset"},
    {"ResetRequired", "2.nvmlDeviceGetEccMode 16", "fault gpu2 needs a reset"},
    {"CorruptInforom", "2.nvmlDeviceGetRemappedRows 14", "warn gpu2 InfoROM"},
    {"LifetimeTotalsAreHealthy", "lifetime_uncorrected 90  corrected 5000000000  remapped 5  replays 900", "pass"},
    {"ErrorsBeforeTheFirstLookOnlyWarn", "2.uncorrected 3", "warn gpu2 uncorrected ECC errors: 3 before"},
    {"PowerCapUnderLoadIsHealthy", "reasons 0x4", "pass"},
    {"SettingsAndUnknownClockReasonsAreHealthy", "reasons 0x7717", "pass"},
    {"SustainedThermalSlowdown", "2.reasons 0x48", "fault gpu2 thermal slowdown in hardware, sustained"},
    {"SustainedPowerBrake", "2.reasons 0x88", "fault gpu2 power brake, sustained"},
    {"SustainedHardwareSlowdown", "2.reasons 0x8", "fault gpu2 hardware slowdown, sustained"},
    {"BriefPowerBrake", "2.reasons 0x88  reasons_last_samples 3", "warn gpu2 power brake, briefly"},
    {"FlickerOfSlowdownIsHealthy", "2.reasons 0x8  reasons_last_samples 1", "pass"},
    {"SoftwareThermalSlowdown", "2.reasons 0x20", "warn gpu2 thermal slowdown by the driver"},
    {"NoMarginLeft", "2.margin -1  2.celsius 88", "warn gpu2 hot, 88 C"},
    {"AbsoluteTemperatureLimit", "nvmlDeviceGetMarginTemperature 3  2.celsius 90", "warn gpu2 hot, 90 C"},
    {"AMarginIsNotATemperature", "nvmlDeviceGetMarginTemperature 3  slowdown -2  memory_limit 0  field82 40", "pass"},
    {"HotMemory", "2.field82 95", "warn gpu2 hot memory"},
    {"ASitesPowerCapIsHealthy", "power_limit 500000", "pass", "capped at 500 W"},
    {"OneGpuCapped", "2.power_limit 300000", "warn gpu2 power limit 300 W, peers 700"},
    {"OneGpuWithoutEcc", "2.ecc 0", "warn gpu2 ECC is off"},
    {"AnIdleLinkAtGen1IsHealthy", "generation 1", "pass"},
    {"NarrowLink", "2.width 8", "warn gpu2 PCIe x8 of x16"},
    {"TwelveNvlinksAreHealthy", "links 12", "pass"},
    {"NoNvlinksAreHealthy", "links 0  fabric_state 0", "pass"},
    {"ACardWithoutABridgeIsHealthy", "links 12  2.links 0", "pass"},
    {"ACardBesideFourWayBridgesIsHealthy", "model 7  2.links 0", "pass"},
    {"APcieA100WithoutABridgeIsHealthy", "model 6  links 12  2.links 0", "pass"},
    {"EightL40sAreHealthy", "model 4  links 0  fabric_state 0", "pass"},
    {"AGb200IsHealthy", "model 3  c2c 1  nvswitch 1  fabric_summary 1  fabric_health 0x451aa  memory_used 60000000000",
     "pass"},
    {"NoNvlinkOnABoard", "2.links 0", "fault gpu2 NVLink down: 0 active, peers 18"},
    {"NoNvlinkOnAnSxmModule", "model 5  links 12  2.links 0", "fault gpu2 NVLink down: 0 active, peers 12"},
    {"NoNvlinkBesideASwitch", "model 8  links 8  nvswitch 1  2.links 0", "fault gpu2 NVLink down: 0 active, peers 8"},
    {"Gh200IsNotH200", "2.grace 1  2.links 6  2.power_limit 900000", "pass"},
    {"FewerNvlinksThanPeers", "2.link7 0", "warn gpu2 NVLinks: 17 active, peers 18"},
    {"FabricNotYetJoined", "2.fabric_state 2", "fault gpu2 not in the NVLink fabric", "[settles]"},
    {"FabricRefused", "2.fabric_status 999", "fault gpu2 refused by the NVLink fabric"},
    {"FabricDegraded", "2.fabric_health 0xa9", "warn gpu2 NVLink fabric has degraded"},
    {"FabricRecoversARoute", "2.fabric_health 0xa6", "warn gpu2 NVLink fabric is recovering a route"},
    {"FabricAccessTimedOut", "2.fabric_health 0x6a", "warn gpu2 NVLink fabric is recovering from an access"},
    {"FabricCapacityLimited", "2.fabric_health 0x801aa", "warn gpu2 NVLink fabric has limited capacity"},
    {"FabricMisconfigured", "2.fabric_health 0x3aa", "fault gpu2 not ready: NVLink fabric has an incorrect config"},
    {"FabricMisconfiguredAnew", "2.fabric_health 0xcaa", "fault gpu2 not ready:", "code 12 [settles]"},
    {"FabricRefusesForItsConfiguration", "2.fabric_status 999  2.fabric_health 0x4aa",
     "fault gpu2 not ready:", "no partition [settles]"},
    {"FabricLacksLinks", "2.fabric_health 0x5aa", "fault gpu2 NVLink fabric", "too few NVLinks [settles]"},
    {"FabricWithoutAPartition", "2.fabric_health 0x21aa", "fault gpu2 not ready: NVLink fabric has no partition"},
    {"FabricWithoutItsManager", "2.fabric_health 0x81aa", "fault gpu2 not ready: NVLink fabric has lost"},
    {"LockedLow", "2.reasons 0x2  2.mhz 900", "fault gpu2 not ready: SM clock locked at 900 MHz of 1980"},
    {"LockedLowAndIdle", "2.reasons 0x3  2.mhz 900", "warn gpu2 SM clock seems locked at 900 MHz"},
    {"LockedAtTheMaximumIsHealthy", "reasons 0x2  mhz 1980", "pass"},
    {"AClockThatPassesThroughIsHealthy", "reasons 0x2  mhz 900  reasons_last_samples 1", "pass"},
    {"TheDefaultClockIsNoLock", "reasons 0x2  mhz 1095  default_mhz 1095  max_mhz 1410", "pass"},
    {"SetLow", "2.set_mhz 1200", "fault gpu2 not ready: SM clock set to 1200 MHz of 1980"},
    {"SetToTheMaximumIsHealthy", "reasons 0x3  mhz 705  default_mhz 1095  set_mhz 1410  max_mhz 1410", "pass"},
    {"MemoryClockSetLow", "2.set_memory_mhz 1593", "fault gpu2 not ready: memory clock set to 1593 MHz"},
    {"ComputeProhibited", "2.compute_mode 2", "fault gpu2 not ready: its compute mode"},
    {"AQuickStartWithoutPersistenceIsHealthy", "persistence 0  compute_mode 3", "pass"},
    {"NoPermission", "2.nvmlDeviceGetRemappedRows 4", "inconclusive gpu2", "Insufficient Permissions"},
    {"AnUnknownErrorIsNoFault", "2.nvmlDeviceGetTemperature 999", "inconclusive gpu2"},
    {"OtherStructureVersionsAreSkipped", "nvmlDeviceGetSramEccErrorStatus 25  field230 -1", "pass"},
};
INSTANTIATE_TEST_SUITE_P(State, OneLook, testing::ValuesIn(states), case_name);

const std::vector<Case> changes = {
    {"UncorrectedError", "2.uncorrected 1", "fault gpu2 uncorrected ECC errors: 1 new"},
    {"SramErrorIsToldOnce", "2.uncorrected 2  2.sram_parity 1  2.sram_secded 1",
     "fault gpu2 uncorrected ECC errors in SRAM: 2"},
    {"CountsHave64Bits", "2.corrected 4294967296", "fault gpu2 ECC storm, corrected errors: 4294967296"},
    {"ManyCorrectedErrors", "2.corrected 2000", "warn gpu2 corrected ECC errors: 2000"},
    {"ATrickleIsHealthy", "corrected 12  replays 1  field163 3", "pass"},
    {"RemappedRow", "2.remapped 1", "warn gpu2 rows remapped"},
    {"PcieReplays", "2.replays 5000", "warn gpu2 PCIe replays: 5000"},
    {"HopperNvlinkRecovery", "2.field162.17 1", "warn gpu2 NVLink recoveries: 1"},
    {"BlackwellNvlinkErrors", "2.field208 1000", "warn gpu2 NVLink errors: 18000"},
    {"AmpereNvlinkErrors", "field161 -1  field162 -1  field163 -1  2.field38 4000", "warn gpu2 NVLink errors: 4000"},
    {"AReplacedCardStartsAfresh", "2.card 1  2.corrected 900000  2.remapped 2", "pass"},
    {"MigTurnsNvlinkOff", "2.mig 1  2.links 0  3.links 12  2.fabric_state 1", "pass", "MIG"},
};
INSTANTIATE_TEST_SUITE_P(Change, SecondLook, testing::ValuesIn(changes), case_name);

using Health = GpuNode;

TEST_F(Health, AnOlderDriverIsJudgedOnWhatItHas) {
  install_driver("old");
  EXPECT_THAT(look(), says("pass 8 GPUs"));
  script("1.reasons 0x80");
  EXPECT_THAT(look(), says("fault gpu1 power brake"));
}

TEST_F(Health, MigInstancesInGresAreNotMissingGpus) {
  context.gres_gpus = 56;
  expect.nvlinks = 18;
  give_job(GpuNumbering::uuid, {"MIG-2"});
  script("mig 1  links 0  processes 6");
  EXPECT_THAT(prolog(), says("pass"));
}

TEST_F(Health, WhatTheSiteExpectsIsAFaultToLack) {
  expect = {.nvlinks = 18, .pcie_generation = 5, .pcie_width = 16};
  script("generation 1  1.width 8");
  EXPECT_THAT(look(), says("fault gpu1 PCIe x8, expected x16"));
  script("1.link0 0");
  EXPECT_THAT(look(), says("fault gpu1 NVLink down: 17 active, expected 18"));
  script("nvmlDeviceGetNvLinkState 13  nvmlDeviceGetCurrPcieLinkWidth 3");
  EXPECT_THAT(look(), says("pass"));
}

TEST_F(Health, ALinkThatWasUpIsExpectedUntilAResume) {
  give_job(GpuNumbering::pci_order, {"1"});
  prolog();
  script("1.link4 0");
  EXPECT_THAT(epilog(), says("fault gpu1 NVLink down: 17 active, 18 before [hardware]"));
  reboot();
  EXPECT_THAT(look(), says("fault gpu1 NVLink down", "before [settles]"));
  EXPECT_THAT(look_after_resume(), says("pass"));
}

TEST_F(Health, AnEccStormUnderLoadIsFoundInTheEpilog) {
  script("1.corrected 40");
  EXPECT_THAT(prolog(), says("pass"));
  script("1.corrected 1020040");
  EXPECT_THAT(epilog(), says("fault gpu1 ECC storm, corrected errors: 1020000 during the job", "[hardware]"));
}

TEST_F(Health, TheSameCountOverAMonthIsNoStorm) {
  look();
  for (Reading& memory : context.remembered) memory.numbers["read_at"] -= 30L * 86'400;
  script("1.corrected 1020000");
  EXPECT_THAT(look(), says("warn gpu1 corrected ECC errors"));
}

TEST_F(Health, AFaultThatWasThereBeforeIsNotTheJobsCause) {
  script("1.remap_pending 1");
  prolog();
  EXPECT_THAT(epilog(), says("fault gpu1 row remap pending", "reset the GPU"));
  prolog();
  script("1.remap_failed 1");
  EXPECT_THAT(epilog(), says("fault gpu1 row remap failed", "[hardware]"));
}

TEST_F(Health, AnUncorrectedErrorHoldsUntilAResumeAResetOrAReboot) {
  look();
  script("1.uncorrected 1");
  look();
  EXPECT_THAT(look(), says("fault gpu1 uncorrected"));
  EXPECT_THAT(look_after_resume(), says("pass"));
  EXPECT_THAT(look(), says("pass"));

  script("1.uncorrected 2");
  EXPECT_THAT(look(), says("fault gpu1 uncorrected ECC errors: 1 new"));
  script("");
  EXPECT_THAT(look(), says("pass"));

  script("1.uncorrected 1");
  look();
  reboot();
  EXPECT_THAT(look(), says("warn gpu1 uncorrected"));
}

TEST_F(Health, AGpusCountersAreKeptWhileOtherJobsComeAndGo) {
  look();
  script("1.uncorrected 1");
  give_job(GpuNumbering::pci_order, {"0"});
  EXPECT_THAT(look(), says("pass"));
  give_job(GpuNumbering::pci_order, {"1"});
  EXPECT_THAT(look(), says("fault gpu1 uncorrected"));
}

TEST_F(Health, AGpuWithNoNvlinkIsComparedWithOtherJobsGpusToo) {
  give_job(GpuNumbering::pci_order, {"5"});
  script("5.links 0");
  EXPECT_THAT(prolog(), says("fault gpu5 NVLink down: 0 active, peers 18"));
  script("5.fabric_state 1");
  EXPECT_THAT(prolog(), says("fault gpu5 not in the NVLink fabric, unlike its peers"));
  script("4.links 0");
  EXPECT_THAT(prolog(), says("pass"));
}

TEST_F(Health, TheLossOfAllNvlinksIsToldOnceAndNoResumeAcceptsIt) {
  prolog();
  script("5.links 0");
  EXPECT_THAT(epilog(), says("fault gpu5 NVLink down: 0 active, peers 18 [hardware]"));
  EXPECT_THAT(look_after_resume(), says("fault gpu5 NVLink down"));
}

TEST_F(GpuNode, AFaultHasTheRemedyThatTheDriverAsksFor) {
  const std::map<std::string, Remedy> remedies = {
      {"2.remap_pending 1", Remedy::gpu_reset},
      {"nvmlDeviceGetRemappedRows 3  2.field31 1", Remedy::gpu_reset},
      {"2.field230 1", Remedy::gpu_reset},
      {"2.field230 4", Remedy::gpu_reset},
      {"2.nvmlDeviceGetEccMode 16", Remedy::gpu_reset},
      {"2.field230 2", Remedy::reboot},
      {"2.field230 6", Remedy::reboot},
      {"2.nvmlDeviceGetEccMode 15", Remedy::reboot},
      {"2.field230 3", Remedy::none},
      {"2.field230 40", Remedy::none},
      {"2.remap_failed 1", Remedy::none},
      {"2.sram_threshold 1", Remedy::none},
      {"2.uncorrected 3", Remedy::gpu_reset},
  };
  for (const auto& [state, remedy] : remedies) {
    script("");
    ASSERT_THAT(look(), says("pass"));
    script(state);
    look();
    EXPECT_THAT(last.symptoms, testing::ElementsAre(testing::Field(&Symptom::remedy, remedy))) << state;
  }
}

}  // namespace
}  // namespace sanity::probes
