#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>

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
const std::string sxid = "nvidia-nvswitch2: SXid (PCI:0000:a1:00.0): ";

const std::vector<Sample> samples = {
    {xid + "13, Graphics Exception: ESR 0x504648=0x102000e", "app xid13 0000:4b:00"},
    {xid + "31, pid=9, name=Xid 79, Fatal, Ch 00000002", "app xid31 0000:4b:00"},
    {xid + "45, pid=9, name=previous Xid, Ch 00000002", "app xid45 0000:4b:00"},
    {xid + "45, pid=9, name=a, Ch 00000002 caused by previous Xid 145", "warn xid45 0000:4b:00"},
    {xid + "106, SMBPBI Test Message", "none xid106 0000:4b:00"},
    {xid + "120, GSP task exception", "drain xid120 0000:4b:00"},
    {xid + "146, pid=9, name=a, b Fatal c, TLW_RX Nonfatal XC0 i0 Link 02", "warn xid146 0000:4b:00"},
    {xid + "146, pid=9, name=a Nonfatal b, TLW_RX Fatal XC0 i0 Link 02", "drain xid146 0000:4b:00"},
    {xid + "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)", "drain xid154 0000:4b:00"},
    {xid + "154, GPU recovery action changed from 0x2 (Node Reboot Required) to 0x0 (None)", ""},
    {xid + "999, from a future driver", "warn xid999 0000:4b:00"},
    {xid + "11", ""},
    {"NVRM: Xid (0001:0A:00 GPU-I:01): 95, Uncontained", "drain xid95 0001:0a:00"},
    {"NVRM: GPU at 0000:4b:00.0 has fallen off the bus.", "drain xid79 0000:4b:00"},
    {"NVRM: GPU 0000:4b:00.0: RmInitAdapter failed! (0x62:0x40:1860)", "drain rminit 0000:4b:00"},
    {"NVRM: The NVIDIA GPU 0000:4b:00.0 (PCI ID: 10de:1023) is not supported", ""},
    {sxid + "23004, Data {0x00000000}", "drain sxid23004 0000:a1:00"},
    {sxid + "11004, Non-fatal, Link 7 ingress invalid ACL", "drain sxid11004 0000:a1:00"},
    {sxid + "19084, Non-fatal, Link 7 AN1 heartbeat timeout", "warn sxid19084 0000:a1:00"},
    {sxid + "22013, Non-fatal, Link 7", "none sxid22013 0000:a1:00"},
    {"pcieport 0000:40:01.1: AER: Multiple Uncorrected (Fatal) error received: 0000:4b:00.0", "drain aer 0000:4b:00"},
    {"nvme 10000:01:00.0: PCIe Bus Error: severity=Corrected, type=Physical Layer", "warn aer 10000:01:00"},
    {"pcieport 0000:40:01.1: AER: enabled with IRQ 31", ""},
    {"mlx5_core 0000:9c:00.1: poll_health:958:(pid 0): Fatal error 3 detected", "drain mlx5 0000:9c:00"},
    {"mlx5_core 0000:9c:00.1: firmware version: 28.39.1002", ""},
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
    R"({"_TRANSPORT":"kernel","MESSAGE":")",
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
  for (const char* header : {"Mar  4 09:15:02 gpu-17 monitor[88]: ", "[ 12.3] gpu-17 alice: kernel: ", "12,5,99,-;",
                             "<14>[ 12.3] ", R"({"_TRANSPORT":"stdout","MESSAGE":")"}) {
    EXPECT_THAT(events_in(header + xid + "79, gone"), IsEmpty()) << header;
  }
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
