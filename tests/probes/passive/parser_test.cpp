#include <random>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/json.hpp"
#include "core/judge/kernel_log/saved_log.hpp"

namespace sanity::probes {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Sample {
  std::string message;
  std::string expected;  // empty for a routine message
};

const std::string xid = "NVRM: Xid (PCI:0000:4b:00): ";
const std::string other_gpu = "NVRM: Xid (PCI:0000:5c:00): ";
const std::string sxid = "nvidia-nvswitch2: SXid (PCI:0000:a1:00.0): ";

const std::vector<Sample> samples = {
    {xid + "13, Graphics Exception: ESR 0x504648=0x102000e", "app xid13 0000:4b:00"},
    {xid + "31, pid=9, name=Xid 79, Fatal, Ch 00000002", "app xid31 0000:4b:00"},
    {xid + "45, pid=9, name=previous Xid, Ch 00000002", "app xid45 0000:4b:00"},
    {xid + "45, pid=9, name=a, Ch 00000002 caused by previous Xid 145", "warn xid45 0000:4b:00"},
    {xid + "45, pid=9, name=a, Ch 00000002 caused by previous Xid 48", "drain xid45 0000:4b:00"},
    {xid + "45, pid=9, name=a, Ch 00000002 caused by previous Xid 31", "app xid45 0000:4b:00"},
    {xid + "45, pid=9, name=previous Xid 48, Ch 00000002", "app xid45 0000:4b:00"},
    {xid + "106, SMBPBI Test Message", "none xid106 0000:4b:00"},
    {xid + "120, GSP task exception", "drain xid120 0000:4b:00"},
    {xid + "146, pid=9, name=a, b Fatal c, TLW_RX Nonfatal XC0 i0 Link 02", "warn xid146 0000:4b:00"},
    {xid + "146, pid=9, name=a Nonfatal b, TLW_RX Fatal XC0 i0 Link 02", "drain xid146 0000:4b:00"},
    {other_gpu + "154, GPU recovery action changed from 0x0 (None) to 0x2 (Reboot)", "drain xid154 0000:5c:00"},
    {xid + "154, GPU recovery action changed from 0x2 (Node Reboot Required) to 0x0 (None)", ""},
    {xid + "154, GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)", "warn xid154 0000:4b:00"},
    {xid + "154, GPU recovery action changed from 0x0 (None) to 0x5 (Recover IMEX Domain)", "warn xid154 0000:4b:00"},
    {other_gpu + "154, GPU recovery action changed from 0x3 (Drain P2P) to 0x9 (New)", "drain xid154 0000:5c:00"},
    {xid + "999, from a future driver", "warn xid999 0000:4b:00"},
    {xid + "11", ""},
    {"NVRM: Xid (0001:0A:00 GPU-I:01): 95, Uncontained", "drain xid95 0001:0a:00"},
    {"NVRM: GPU at 0000:4b:00.0 has fallen off the bus.", "drain xid79 0000:4b:00"},
    {"NVRM: GPU 0000:4b:00.0: RmInitAdapter failed! (0x62:0x40:1860)", "drain rminit 0000:4b:00"},
    {"NVRM: The NVIDIA GPU 0000:03:00.0 (PCI ID: 10de:1023) is not supported", ""},
    {"NVRM: GPU 0000:4b:00.0: rm_init_adapter failed, device minor number 5", "drain rminit 0000:4b:00"},
    {"NVRM: rm_init_adapter failed for device bearing minor number 0", "drain rminit "},
    {"NVRM: BAR0 is 0M @ 0x0 (PCI:0000:4b:00.0)", "drain rminit 0000:4b:00"},
    {"NVRM: GPU 0000:4b:00.0: GPU does not have the necessary power cables connected.", "drain rminit 0000:4b:00"},
    {"nvidia: probe of 0000:4b:00.0 failed with error -1", "drain rminit 0000:4b:00"},
    {"nvidia 0000:4b:00.0: probe with driver nvidia failed with error -1", "drain rminit 0000:4b:00"},
    {"nvidia-nvswitch: probe of 0000:a1:00.0 failed with error -22", "drain nvswitch 0000:a1:00"},
    {"nvidia-gpu 0000:4b:00.3: probe with driver nvidia-gpu failed with error -110", ""},
    {"ahci: probe of 0000:00:17.0 failed with error -12", ""},
    {"mlx5_core: probe of 0000:9c:02.1 failed with error -22", "warn mlx5 0000:9c:02"},
    {sxid + "10006, Severity 0 Engine instance 00", "drain sxid10006 0000:a1:00"},
    {sxid + "10004, PMGR OVERT Threshold reached. Shutting Down", "drain sxid10004 0000:a1:00"},
    {sxid + "10004, NVSWITCH Temperature 104C | TSENSE WARN Threshold 102C", "warn sxid10004 0000:a1:00"},
    {sxid + "12028, Non-fatal, Link 9 egress non-posted PRIV error", "warn sxid12028 0000:a1:00"},
    {sxid + "23004, Data {0x00000000}", "drain sxid23004 0000:a1:00"},
    {sxid + "11004, Non-fatal, Link 7 ingress invalid ACL", "drain sxid11004 0000:a1:00"},
    {sxid + "19084, Non-fatal, Link 7 AN1 heartbeat timeout", "warn sxid19084 0000:a1:00"},
    {sxid + "22013, Non-fatal, Link 7", "none sxid22013 0000:a1:00"},
    {"pcieport 0000:40:01.1: AER: Multiple Uncorrected (Fatal) error received: 0000:4b:00.0", "drain aer 0000:4b:00"},
    {"nvme 10000:01:00.0: PCIe Bus Error: severity=Corrected, type=Physical Layer", "warn aer 10000:01:00"},
    {"pcieport 0000:40:01.1: AER: enabled with IRQ 31", ""},
    {"mlx5_core 0000:9c:00.1: poll_health:958:(pid 0): Fatal error 3 detected", "drain mlx5 0000:9c:00"},
    {"mlx5_core 0000:9c:00.1: firmware version: 28.39.1002", ""},
    {"mlx5_core 0000:9c:00.1: mlx5_health_try_recover:350:(pid 7): health recovery failed", "drain mlx5 0000:9c:00"},
    {"RIP: 0010:mlx5e_poll_tx_cq+0x41/0x4e0 [mlx5_core]", ""},
    {"pcieport 0000:40:01.1: DPC: containment event, status:0x1f01 source:0x0000", "drain dpc 0000:40:01"},
    {"pcieport 0000:40:01.1: DPC: unmasked uncorrectable error detected", "drain dpc 0000:40:01"},
    {"dpc 0000:40:01.1:pcie010: DPC containment event, status:0x1f03 source:0x4b00", "drain dpc 0000:40:01"},
    {"pcieport 0000:40:01.1: DPC: error containment capabilities: Int Msg #0, RPExt+ PoisonedTLP+", ""},
    {"pcieport 0000:40:01.1: DPC: enabled with IRQ 31", ""},
    {"infiniband rdmap16s27: Admin queue is closed", "drain efa "},
    {"efa 0000:10:1b.0 rdmap16s27: The device didn't send any completion for admin cmd", "drain efa 0000:10:1b"},
    {"infiniband efa_0: Failed to process command REG_MR (opcode 7) comp_status 0 err -62", "drain efa "},
    {"infiniband efa_0: Failed to process command REG_MR (opcode 7) comp_status 7 err -22", ""},
    {"infiniband mlx5_0: create_qp:3192:(pid 9): Create QP type 2 failed, err -19", ""},
    {"Memory failure: 0x8a3c1: recovery action for dirty LRU page: Recovered", "drain memory "},
    {"Memory failure: soft offline: 0x8a3c1: page migration failed 1, type 0x8", ""},
    {"audit: type=1400 name=\"a " + xid + "79, x\"", ""},
    {"python[12]: segfault in " + xid + "79, x", ""},
};

const std::vector<std::string> headers = {
    "",
    "[   12.345678] ",
    "[12.345678][ T4242] ",
    "[Tue Mar  4 09:15:02 2025] ",
    "<3>[   12.345678] ",
    "kern  :err   : [   12.345678] ",
    "2025-03-04T09:15:02,123456+01:00 ",
    "\x1b[32m[   12.345678] \x1b[0m\x1b[31m",
    "Mar  4 09:15:02 gpu-17 kernel: ",
    "M\xc3\xa4r 04 09:15:02 gpu-17 kernel: [   12.345678] ",
    "2025-03-04T09:15:02.123456+01:00 10.0.0.17 kernel: ",
    "[   12.345678] gpu-17 kernel: ",
    "1741076102.123456 gpu-17 kernel: ",
    "<4>1 2025-03-04T09:15:02Z gpu-17 kernel - - - ",
    "gpu-17: [   12.345678] ",
    "kern.log.1:Mar  4 09:15:02 gpu-17 kernel: ",
    "311:[   12.345678] ",
    "3,1207,12345678,-;",
    "3,1207,12345678,-,caller=T4242;",
    std::string("\0\0\xff\xfe", 4) + "[   12.345678] ",
};

// "LINE VERDICT CODE SLOT" for each event. The log arrives in pieces of this size.
std::vector<std::string> events_in(std::string_view text, std::size_t piece = 4096) {
  std::vector<std::string> events;
  SavedLog log([&](std::int64_t line, const KernelEvent& event) {
    events.push_back(
        fmt::format("{} {} {} {}", line, name_of(event.meaning.verdict), event.code, slot_of(event.address)));
  });
  for (std::size_t at = 0; at < text.size(); at += piece) log.feed(text.substr(at, piece));
  log.finish();
  return events;
}

TEST(SavedLog, EveryMessageMeansTheSameUnderEveryHeader) {
  for (const auto& [message, expected] : samples) {
    for (const std::string& header : headers) {
      EXPECT_EQ(join(events_in(header + message)), expected.empty() ? "" : "1 " + expected) << header << message;
    }
  }
}

TEST(SavedLog, OtherProgramsMayQuoteTheKernel) {
  for (const char* header :
       {"Mar  4 09:15:02 gpu-17 monitor[88]: ", "[ 12.3] gpu-17 alice: kernel: ", "12,5,99,-;", "<14>[ 12.3] "}) {
    EXPECT_THAT(events_in(header + xid + "79, gone"), IsEmpty()) << header;
  }
}

LogDoubt doubt_about(std::string_view text) {
  SavedLog log([](std::int64_t, const KernelEvent&) {});
  log.feed(text);
  log.finish();
  return log.doubt();
}

TEST(SavedLog, EveryMessageMeansTheSameInEveryLayoutOfJson) {
  for (const auto& [message, expected] : samples) {
    const Json journal{{"MESSAGE", message}, {"_CMDLINE", R"(a "}{" \)"}, {"_TRANSPORT", "kernel"}};
    const Json bytes{{"MESSAGE", std::vector<int>(message.begin(), message.end())}, {"_TRANSPORT", "kernel"}};
    const Json dmesg{{"dmesg", {{{"pri", 6}, {"msg", std::string(5000, 'x')}}, {{"pri", 4}, {"msg", message}}}}};
    const Json decoded{{"dmesg", {{{"fac", "kern"}, {"pri", "warn"}, {"msg", message}}}}};
    for (const Json& log : {journal, bytes, dmesg, decoded, Json::array({journal})}) {
      for (const std::string& text : {log.dump(), log.dump(3), "data: " + log.dump(), "\x1e" + log.dump()}) {
        const std::string events = join(events_in(text, 97));
        EXPECT_EQ(events.substr(events.find(' ') + 1), expected) << text;
        EXPECT_EQ(doubt_about(text), message == xid + "11" ? LogDoubt::damaged : LogDoubt::none) << text;
      }
    }
  }
}

TEST(SavedLog, OnlyTheKernelsEntriesInJsonAreBelieved) {
  for (const char* entry :
       {R"({"_TRANSPORT":"stdout","SYSLOG_IDENTIFIER":"kernel","MESSAGE":")", R"({"pri":12,"msg":")",
        R"({"_TRANSPORT":"kernel","SYSLOG_FACILITY":"1","MESSAGE":")", R"({"log":")"}) {
    const std::string text = entry + xid + "79, gone\"}";
    EXPECT_THAT(events_in(text), IsEmpty()) << text;
    EXPECT_EQ(doubt_about(text), LogDoubt::other_json) << text;
  }
}

TEST(SavedLog, AStrayBraceHidesNoLaterLine) {
  EXPECT_THAT(events_in("{\n\"open\n[ 1.0] " + xid + "79, gone"), ElementsAre("3 drain xid79 0000:4b:00"));
}

TEST(SavedLog, AHealthyLogIsKnownUnderEveryHeader) {
  for (const std::string& header : headers) {
    EXPECT_EQ(doubt_about(header + (header.empty() ? "Linux version 6.8" : "eth0: link up")), LogDoubt::none) << header;
  }
}

TEST(SavedLog, OtherFilesAreNeverTakenForAHealthyLog) {
  using enum LogDoubt;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same bytes in every run
  std::string noise(20'000, '\0');
  for (char& byte : noise) byte = static_cast<char>(random());
  const std::vector<std::pair<std::string, LogDoubt>> files = {
      {"", empty},
      {" \r\n\n", empty},
      {noise, binary},
      {"[    0.000000] Linux version 6.8.0\n" + noise, binary},
      {"[May 06 2025 10:00:01] [ERROR] [tid 77] GPU 0000:4b:00.0 has a fatal NVLink error", fabric_manager},
      {"May  6 10:00:01 n1 nv-fabricmanager[77]: detected NVSwitch fatal error 20034", fabric_manager},
      {"[   81.123456] n1 nv-fabricmanager[77]: detected NVSwitch fatal error 20034", fabric_manager},
      {"[2025-05-06T10:00:01.123] error: cannot open device 0000:4b:00.0", other_text},
      {"[    31.204] (EE) NVIDIA(GPU-0): Failed to initialize the NVIDIA GPU", other_text},
      {"step 10 loss [0.512345] nan\n[0.512345]\nthe CUDA kernel: failed", other_text},
      {"mlx5_0 port 1 ==> ib0 (Down)", other_text},
      {"-- No entries --", other_text},
      {"dmesg: read kernel buffer failed: Operation not permitted", other_text},
      {R"("n1","kernel",")" + xid + "79, gone\"", other_text},
      {R"({"_TRANSPORT": "kernel", "MESSAGE": null})", damaged},
      {R"({"status": "ok", "gpus": [{"index": 0}]})", other_json},
      {R"({"pri": 6, "msg": "eth0: link up"})" + ("\n{\"pri\": 4, \"msg\": \"" + xid), damaged},
      {"[    0.000000] Linux version 6.8.0\n[    9.000000] " + xid + "7", damaged},
  };
  for (const auto& [text, doubt] : files) EXPECT_EQ(doubt_about(text), doubt) << text.substr(0, 100);
}

TEST(SavedLog, AMessageOfThreeLinesIsOneEvent) {
  for (const char* gap : {"\n               ", "\r\n[ 1.0] ", "\\x0a", "#012"}) {
    const std::string text = fmt::format(
        "\n[ 1.0] NVRM: The NVIDIA GPU 0000:4b:00.0{0}NVRM: (PCI ID: 10de:2330) installed in this system has{0}"
        "NVRM: fallen off the bus and is not responding to commands.\n",
        gap);
    EXPECT_THAT(events_in(text), ElementsAre("2 drain xid79 0000:4b:00")) << gap;
  }
}

TEST(SavedLog, MixedFormsInAnyPiecesKeepTheirEventsAndLineNumbers) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const std::string ending = std::array{"\n", "\r\n", "\r\r\n", "\r"}.at(seed % 4);
    std::string text;
    std::vector<std::string> expected;
    for (int line = 1; line <= 30; ++line) {
      const Sample& sample = samples[random() % samples.size()];
      text.append(headers[random() % headers.size()]).append(sample.message);
      text.append(random() % 20 == 0 ? 9000 : 0, ' ').append(ending);
      if (!sample.expected.empty()) expected.push_back(fmt::format("{} {}", line, sample.expected));
    }
    ASSERT_EQ(events_in(text, 1 + random() % 300), expected) << "seed " << seed;
  }
}

TEST(SavedLog, ADamagedLineNeverDisturbsTheNext) {
  for (unsigned seed = 0; seed < 5000; ++seed) {
    std::mt19937 random(seed);
    std::string line = headers[random() % headers.size()] + samples[random() % samples.size()].message;
    for (auto damage = random() % 4; damage > 0; --damage) line[random() % line.size()] = static_cast<char>(random());
    if (random() % 2) line.resize(random() % line.size());
    std::erase(line, '\n');
    const auto events = events_in(std::string("\n").append(line).append("\n").append(xid).append("48, DBE"));
    ASSERT_EQ(events.back(), "3 drain xid48 0000:4b:00") << "seed " << seed;
    ASSERT_THAT(events.front(), testing::MatchesRegex("[23] [a-z]+ [a-z0-9]+ [0-9a-f:]*")) << "seed " << seed;
  }
}

}  // namespace
}  // namespace sanity::probes
