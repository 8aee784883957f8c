#include <set>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/judge/kernel_log/event_reader.hpp"

namespace sanity::probes {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// "VERDICT CODE" for each event.
Lines verdicts_of(const Lines& messages) {
  Lines verdicts;
  EventReader reader([&](std::int64_t, const KernelEvent& event) {
    verdicts.push_back(fmt::format("{} {}", name_of(event.meaning.verdict), event.code));
  });
  std::int64_t position = 0;
  for (const std::string& message : messages) reader.read(position++, message);
  reader.flush();
  return verdicts;
}

std::string xid_on(int gpu, int number, std::string_view text = "Ch 00000004") {
  return fmt::format("NVRM: Xid (PCI:0000:1{}:00): {}, {}", gpu, number, text);
}

TEST(Xids, EveryOneOfTheCatalogHasANameAndOnlyThoseThatDrainAreToldTo) {
  const std::set draining{46, 48, 54, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 151, 154, 155, 156, 158};
  const std::set programs{11, 13, 25, 31, 32, 43, 45, 69, 80};
  const Meaning unknown = classify(xid_on(0, 9999)).value().meaning;
  std::set<std::string_view> names{unknown.summary};
  for (int number = 1; number <= 172; ++number) {
    const Meaning meaning = classify(xid_on(0, number)).value().meaning;
    EXPECT_TRUE(names.insert(meaning.summary).second) << number;
    EXPECT_NE(meaning.next_step, unknown.next_step) << number;
    EXPECT_EQ(meaning.verdict == EventVerdict::drain, draining.contains(number)) << number;
    EXPECT_EQ(meaning.verdict == EventVerdict::app, programs.contains(number)) << number;
    EXPECT_EQ(lower(meaning.next_step).find("drain") != std::string::npos, draining.contains(number)) << number;
  }
}

const std::string refusal = "nvidia-nvswitch0: SXid (PCI:0000:70:00.0): 12028, Non-fatal, Link 3 egress PRIV error";

TEST(CancelledJob, TheThreeTogetherAreTheProgramsInAnyOrder) {
  Lines burst{refusal, xid_on(1, 137), xid_on(2, 94)};
  std::ranges::sort(burst);
  do {
    EXPECT_THAT(verdicts_of(burst), testing::UnorderedElementsAre("app sxid12028", "app xid137", "app xid94"));
  } while (std::ranges::next_permutation(burst).found);
}

TEST(CancelledJob, FewerOrFarApartTheyWarn) {
  EXPECT_THAT(verdicts_of({refusal, xid_on(1, 94)}), ElementsAre("warn sxid12028", "warn xid94"));
  Lines log{refusal, xid_on(1, 137)};
  log.resize(500, "eth0: link up");
  log.push_back(xid_on(1, 94));
  EXPECT_THAT(verdicts_of(log), ElementsAre("warn sxid12028", "warn xid137", "warn xid94"));
}

TEST(CancelledJob, HidesNoRealFault) {
  const std::string fatal = "nvidia-nvswitch0: SXid (PCI:0000:70:00.0): 12028, Fatal, Link 3";
  EXPECT_THAT(verdicts_of({refusal, fatal, xid_on(1, 137), xid_on(1, 94), xid_on(2, 94), xid_on(2, 63), xid_on(1, 74)}),
              ElementsAre("app sxid12028", "drain sxid12028", "app xid137", "app xid94", "warn xid94", "warn xid63",
                          "drain xid74"));
}

TEST(RecoveryAction, OnlyALaterWordOnTheSameGpuWithdrawsItAndTheCauseStands) {
  const auto asks = [](int gpu, int action) {
    return xid_on(gpu, 154, fmt::format("GPU recovery action changed from 0x0 (None) to 0x{} (Some)", action));
  };
  EXPECT_THAT(verdicts_of({asks(1, 1), asks(1, 0)}), ElementsAre("warn xid154"));
  EXPECT_THAT(verdicts_of({asks(1, 0), asks(1, 1), asks(2, 0)}), ElementsAre("drain xid154"));
  EXPECT_THAT(verdicts_of({xid_on(1, 95), asks(1, 4), asks(1, 0)}), ElementsAre("drain xid95", "warn xid154"));
}

TEST(Lockup, DrainsOnlyWhereTheCpuStandsInTheAdaptersPollLoop) {
  const std::string stuck = "watchdog: BUG: soft lockup - CPU#3 stuck for 23s! [mlx5e_poll:4242]";
  const std::string modules = "Modules linked in: nvidia(POE) mlx5_ib mlx5_core";
  const std::string polling = "mlx5e_poll_rx_cq+0x5a/0x8c0 [mlx5_core]";
  EXPECT_THAT(verdicts_of({stuck, modules, "RIP: 0010:" + polling}), ElementsAre("drain mlx5"));
  EXPECT_THAT(verdicts_of({stuck, "pc : " + polling}), ElementsAre("drain mlx5"));
  EXPECT_THAT(verdicts_of({"rcu: INFO: rcu_sched self-detected stall on CPU", " dump_stack+0x4/0x9", " " + polling}),
              ElementsAre("drain mlx5"));
  EXPECT_THAT(verdicts_of({stuck, "RIP: 0010:mlx5_ib_populate_pas+0x61/0xd0 [mlx5_ib]"}), ElementsAre("warn mlx5"));
  EXPECT_THAT(verdicts_of({stuck, modules, "RIP: 0010:clear_page_erms+0x7/0x10", " " + polling}), IsEmpty());
  EXPECT_THAT(verdicts_of({stuck, "WARNING: CPU: 5 PID: 0 at en_rx.c:100", "RIP: 0010:" + polling}), IsEmpty());
}

Lines firmware_record(const char* number, const char* severity, const char* port, const char* vendor) {
  Lines lines{fmt::format("event severity: {}", severity),
              fmt::format(" Error 0, type: {}", severity),
              "  section_type: PCIe error",
              fmt::format("  port_type: {}", port),
              "  device_id: 0000:4b:00.0",
              fmt::format("  vendor_id: {}, device_id: 0x2330", vendor)};
  for (std::string& line : lines) line = fmt::format("{}[Hardware Error]: {}", number, line);
  return lines;
}

TEST(FirmwareRecord, DrainsIfFatalOfThisBootAndOnADeviceThatJobsMayNeed) {
  const auto drains = ElementsAre("warn ghes", "drain ghes");
  const auto warns = ElementsAre("warn ghes");
  EXPECT_THAT(verdicts_of(firmware_record("{1}", "fatal", "0, PCIe end point", "0x10de")), drains);
  EXPECT_THAT(verdicts_of(firmware_record("{12}", "fatal", "4, root port", "0x8086")), drains);
  EXPECT_THAT(verdicts_of(firmware_record("{1}", "fatal", "0, PCIe end point", "0x144d")), warns);
  EXPECT_THAT(verdicts_of(firmware_record("{1}", "corrected", "0, PCIe end point", "0x10de")), warns);
  EXPECT_THAT(verdicts_of(firmware_record("", "fatal", "0, PCIe end point", "0x10de")), warns);
}

TEST(FailedProbe, OfAnUnsupportedCardWarnsAndExcusesNoOther) {
  const std::string failed = "nvidia: probe of 0000:03:00.0 failed with error -1";
  const std::string total = "NVRM: The NVIDIA probe routine failed for 1 device(s).";
  const std::vector<Lines> reasons = {
      {"NVRM: ignoring the legacy GPU 0000:03:00.0"},
      {"NVRM: The NVIDIA GeForce GT 710 GPU installed in this system is", "NVRM:  supported through the NVIDIA 470.xx"},
      {"NVRM: The NVIDIA GPU 0000:03:00.0 (PCI ID: 10de:1cb3)", "NVRM: installed in this system is not supported by"},
      {"NVRM: The NVIDIA GPU 0000:03:00.0 (PCI ID: 10de:1cb3)\\x0aNVRM: installed in this system is not supported by"},
  };
  for (Lines log : reasons) {
    log.insert(log.end(), {failed, total});
    EXPECT_THAT(verdicts_of(log), ElementsAre("warn rminit")) << log[0];
    log.emplace_back("nvidia: probe of 0000:4b:00.0 failed with error -1");
    EXPECT_THAT(verdicts_of(log), ElementsAre("warn rminit", "drain rminit")) << log[0];
  }
  EXPECT_THAT(verdicts_of({failed, total}), ElementsAre("drain rminit"));
  EXPECT_THAT(verdicts_of({total}), ElementsAre("drain rminit"));
}

}  // namespace
}  // namespace sanity::probes
