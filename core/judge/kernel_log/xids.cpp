// Every Xid of NVIDIA's catalog of October 2025, and 173 to 176, which only the header of driver 595 names.
#include <algorithm>
#include <array>

#include "core/judge/kernel_log/meanings.hpp"
#include "core/judge/kernel_log/next_steps.hpp"
#include "core/judge/kernel_log/scan.hpp"

namespace sanity::inline core {
namespace {

using enum EventVerdict;
using enum EventRole;
using namespace step;

struct Xid {
  int number;
  Meaning meaning;
};

constexpr std::string_view peer_access =
    "No reset is needed. Most likely a program used memory that its peer had freed.";
constexpr std::string_view see_48 = "It tells where the memory error of an Xid 48 was: follow that one.";
constexpr std::string_view confidential = "Check the set-up of confidential computing, and restart Fabric Manager.";
constexpr std::string_view smoothing = "Jobs are not affected; tell the vendor if the site relies on power smoothing.";

constexpr auto xids = std::to_array<Xid>({
    {1, {warn, "invalid FIFO method", unused}},
    {2, {warn, "invalid software method", unused}},
    {3, {warn, "unknown FIFO method", unused}},
    {4, {warn, "a channel was busy", unused}},
    {5, {warn, "FIFO overflow", unused}},
    {6, {warn, "a command could not be parsed", unused}},
    {7, {warn, "FIFO page table error", unused}},
    {8, {warn, "a program stopped making progress", rerun}},
    {9, {warn, "graphics engine instance error", unused}},
    {10, {warn, "graphics engine single step", unused}},
    {11, {app, "invalid command stream", debug}},
    {12, {warn, "graphics engine software method", unused}},
    {13, {app, "exception in a GPU program", debug}},
    {14, {warn, "simulated error", harmless}},
    {15, {warn, "scan line timeout", unused}},
    {16, {warn, "display engine hung", unused}},
    {17, {warn, "invalid parameter", unused}},
    {18, {warn, "bus master timeout", unused}},
    {19, {warn, "display missed a notifier", unused}},
    {20, {warn, "MPEG engine error", unused}},
    {21, {warn, "motion estimation error", unused}},
    {22, {warn, "video processor method error", unused}},
    {23, {warn, "error logging was enabled", unused}},
    {24, {warn, "semaphore timeout", unused}},
    {25, {app, "illegal command stream", debug}},
    {26, {warn, "framebuffer timeout", unused}},
    {27, {warn, "video processor error", unused}},
    {28, {warn, "second video processor error", unused}},
    {29, {warn, "bitstream processor error", unused}},
    {30, {warn, "access to a bad address", unused}},
    {31, {app, "illegal memory access", debug}},
    {32, {app, "corrupt command stream", debug}},
    {33, {warn, "security engine error", unused}},
    {34, {warn, "video bitstream decoder error", unused}},
    {35, {warn, "video picture decoder error", unused}},
    {36, {warn, "video post-processor error", unused}},
    {37, {warn, "firmware met an unknown method", "No action is needed. If it keeps coming, debug the program."}},
    {38, {warn, "firmware watchdog timeout", harmless}},
    {39, {warn, "copy engine 0 error", rerun}},
    {40, {warn, "copy engine 1 error", rerun}},
    {41, {warn, "copy engine 2 error", rerun}},
    {42, {warn, "video compositor error", unused}},
    {43, {app, "a program was stopped after its own fault", debug}},
    {44, {warn, "graphics fault during a context switch", harmless}},
    {45, {app, "a program's work was cancelled", look_earlier, echo}},
    {46, {drain, "stopped processing", reset}},
    {47, {warn, "video encoder 0 error", unused}},
    {48, {drain, "double-bit ECC error", reset}},
    {49, {warn, "clock level was fixed by a setting", unused}},
    {50, {warn, "clock level changed after an error", unused}},
    {51, {warn, "the driver's stress test failed", unused}},
    {52, {warn, "clock level changed for heat", unused}},
    {53, {warn, "clocks were reduced for heat", unused}},
    {54, {drain, "auxiliary power is not connected", power_cables}},
    {55, {warn, "temperature could not be read", unused}},
    {56, {warn, "display channel exception", unused}},
    {57, {warn, "memory link training failed", unused}},
    {58, {warn, "unstable video memory", unused}},
    {59, {warn, "power microcontroller error", unused}},
    {60, {warn, "security processor exception", rerun}},
    {61, {warn, "power microcontroller breakpoint", unused}},
    {62, {drain, "a microcontroller halted", reset}},
    {63, {warn, "memory was marked for remapping", reset_idle}},
    {64, {drain, "memory could not be remapped", replace}},
    {65, {warn, "video encoder 1 error", unused}},
    {66, {warn, "illegal register access by the driver", harmless_software}},
    {67, {warn, "firmware refused a request of the driver", harmless}},
    {68, {warn, "video decoder 0 error", rerun}},
    {69, {app, "graphics engine class error", debug}},
    {70, {warn, "copy engine 3 error", rerun}},
    {71, {warn, "copy engine 4 error", rerun}},
    {72, {warn, "copy engine 5 error", rerun}},
    {73, {warn, "video encoder 2 error", unused}},
    {74, {drain, "NVLink error", reset_links, link}},
    {75, {warn, "copy engine 6 error", rerun}},
    {76, {warn, "copy engine 7 error", rerun}},
    {77, {warn, "copy engine 8 error", rerun}},
    {78, {warn, "a vGPU could not start", "Match the versions of the vGPU's host and guest drivers."}},
    {79, {drain, "fell off the bus", power_cycle}},
    {80, {app, "corrupt data was sent to the GPU", debug}},
    {81, {warn, "VGA error", unused}},
    {82, {warn, "JPEG decoder 0 error", rerun}},
    {83, {warn, "video decoder 1 error", rerun}},
    {84, {warn, "video decoder 2 error", rerun}},
    {85, {warn, "copy engine 9 error", rerun}},
    {86, {warn, "optical flow engine 0 error", rerun}},
    {87, {warn, "telemetry report", unused}},
    {88, {warn, "video decoder 3 error", rerun}},
    {89, {warn, "video decoder 4 error", rerun}},
    {90, {warn, "L2 cache error", unused}},
    {91, {warn, "reserved code", unused}},
    {92, {warn, "many single-bit ECC errors", harmless}},
    {93, {warn, "InfoROM was written more often than planned", harmless}},
    {94,
     {warn, "contained memory error", "Run the program again, and reset the GPU when it is next idle.", root, true}},
    {95, {drain, "uncontained memory error", reset}},
    {96, {warn, "video decoder 5 error", rerun}},
    {97, {warn, "video decoder 6 error", rerun}},
    {98, {warn, "video decoder 7 error", rerun}},
    {99, {warn, "JPEG decoder 1 error", rerun}},
    {100, {warn, "JPEG decoder 2 error", rerun}},
    {101, {warn, "JPEG decoder 3 error", rerun}},
    {102, {warn, "JPEG decoder 4 error", rerun}},
    {103, {warn, "JPEG decoder 5 error", rerun}},
    {104, {warn, "JPEG decoder 6 error", rerun}},
    {105, {warn, "JPEG decoder 7 error", rerun}},
    {106, {none, "test message", nothing}},
    {107, {none, "silent test message", nothing}},
    {108, {warn, "a peer could not translate an NVLink address", peer_access}},
    {109, {drain, "context switch timeout", reset}},
    {110, {drain, "security fault", power_cycle}},
    {111, {warn, "display bundle error", unused}},
    {112, {warn, "display supervisor error", unused}},
    {113, {warn, "DisplayPort training failed", unused}},
    {114, {warn, "display underflow", unused}},
    {115, {warn, "display's core channel registers", unused}},
    {116, {warn, "display's window channel registers", unused}},
    {117, {warn, "display's cursor channel registers", unused}},
    {118, {warn, "display's head registers", unused}},
    {119, {drain, "GSP firmware timeout", reset}},
    {120, {drain, "GSP firmware error", reset}},
    {121, {warn, "corrected error on the link to the CPU", harmless}},
    {122, {warn, "flash read failed", unused}},
    {123, {warn, "flash write failed", unused}},
    {124, {warn, "flash erase failed", unused}},
    {125, {warn, "InfoROM file system error", unused}},
    {126, {warn, "copy engine 10 error", rerun}},
    {127, {warn, "copy engine 11 error", rerun}},
    {128, {warn, "copy engine 12 error", rerun}},
    {129, {warn, "copy engine 13 error", rerun}},
    {130, {warn, "copy engine 14 error", rerun}},
    {131, {warn, "copy engine 15 error", rerun}},
    {132, {warn, "copy engine 16 error", rerun}},
    {133, {warn, "copy engine 17 error", rerun}},
    {134, {warn, "copy engine 18 error", rerun}},
    {135, {warn, "copy engine 19 error", rerun}},
    {136, {drain, "link training failed", reset_links, link}},
    {137, {warn, "illegal access to a peer over NVLink", peer_access}},
    {138, {warn, "deep learning accelerator error", unused}},
    {139, {warn, "optical flow engine 1 error", rerun}},
    {140, {drain, "unrecovered ECC error", reset}},
    {141, {warn, "CUDA fast path error", harmless}},
    {142, {warn, "video encoder 3 error", ask_vendor}},
    {143, {drain, "failed to initialise", power_cycle}},
    {144, {warn, "NVLink error in SAW, not fatal", test_links, link}},
    {145, {warn, "NVLink error in RLW, not fatal", test_links, link}},
    {146, {warn, "NVLink error in TLW, not fatal", test_links, link}},
    {147, {warn, "NVLink error in TREX, not fatal", test_links, link}},
    {148, {warn, "NVLink error in NVLPW_CTRL, not fatal", test_links, link}},
    {149, {warn, "NVLink error in NETIR, not fatal", test_links, link}},
    {150, {warn, "NVLink error in MSE, not fatal", test_links, link}},
    {151, {drain, "key rotation error", "Drain the node, and restart the virtual machine or reboot."}},
    {152, {warn, "deep learning accelerator's address fault", harmless}},
    {153, {warn, "deep learning accelerator timeout", harmless}},
    {154, {drain, "the driver asks for recovery", reset, echo}},
    {155, {drain, "NVLink was taken down", reset_links, link}},
    {156, {drain, "part of the GPU was retired", reset}},
    {157, {warn, "part of the GPU could not be retired", harmless}},
    {158, {drain, "fatal timeout", reset}},
    {159,
     {warn, "error on the coherent link to the CPU",
      "Follow any Xid beside it. Alone, reset the GPU if programs use unified memory."}},
    {160, {warn, "a memory channel was marked for retirement", harmless_software}},
    {161, {warn, "a memory channel could not be retired", harmless_software}},
    {162, {warn, "power smoothing is on again", nothing}},
    {163, {warn, "power smoothing was switched off", smoothing}},
    {164, {warn, "power smoothing is nearly worn out", smoothing}},
    {165, {warn, "power smoothing is worn out", smoothing}},
    {166, {warn, "encrypted NVLink traffic came too early", confidential}},
    {167, {warn, "PCIe timeout", ask_vendor}},
    {168, {warn, "less memory is usable, after errors in a protected region", ask_vendor}},
    {169, {warn, "the security processor halted", ask_vendor}},
    {170, {warn, "error on an encrypted NVLink", confidential}},
    {171, {warn, "uncorrectable error in DRAM", see_48, echo}},
    {172, {warn, "uncorrectable error in SRAM", see_48, echo}},
    {173, {warn, "the link to the CPU failed", ask_vendor}},
    {174, {warn, "the driver ended a program", look_earlier, echo}},
    {175, {warn, "memory subsystem error", ask_vendor}},
    {176, {warn, "corrected PCIe errors", watch_slot}},
});
static_assert(xids.back().number == std::ssize(xids) && std::ranges::is_sorted(xids, {}, &Xid::number));

// Not 54 and 64, which need a technician. 63 and 94 count only where the site has them drain.
constexpr auto cleared_by_reset = std::to_array({46, 48, 62, 63, 74, 94, 95, 109, 119, 120, 136, 140, 155, 156, 158});
constexpr auto cleared_by_reboot = std::to_array({79, 110, 143, 151});

Meaning listed_xid(int number) {
  if (number < 1 || number > std::ssize(xids))
    return {warn, "GPU error of an unknown kind", "Look the number up in NVIDIA's current Xid catalog."};
  Meaning meaning = xids.at(number - 1).meaning;
  if (std::ranges::count(cleared_by_reset, number) > 0) meaning.remedy = Remedy::gpu_reset;
  if (std::ranges::count(cleared_by_reboot, number) > 0) meaning.remedy = Remedy::reboot;
  return meaning;
}

// "GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)". The driver names the gravest action that is due,
// so a lesser one withdraws a reset.
Meaning recovery_action(std::string_view text) {
  const auto action = scan::skip_past(text, " to 0x", 100) ? scan::take_number(text, 16) : std::nullopt;
  const auto lesser = [](EventVerdict verdict, std::string_view summary, std::string_view next_step) {
    return Meaning{.verdict = verdict, .summary = summary, .next_step = next_step, .role = echo, .withdraws = true};
  };
  switch (action.value_or(-1)) {
    case 0:
      return lesser(none, "the driver asks for no recovery", nothing);
    case 1:
    case 4:
      return cleared_by(Remedy::gpu_reset, listed_xid(154));
    case 2:
      return cleared_by(Remedy::reboot, {drain, "the driver asks for a reboot", "Drain and reboot the node.", echo});
    case 3:
      return lesser(warn, "the driver asks that traffic between GPUs stop", "It clears when the GPU's programs end.");
    case 5:
      return lesser(warn, "the driver asks for the IMEX domain's recovery", "It clears when nvidia-imex has started.");
    default:
      return listed_xid(154);
  }
}

}  // namespace

Meaning meaning_of_xid(int number, std::string_view text) {
  if (number == 154) return recovery_action(text);
  if (number >= 144 && number <= 150 && scan::has(text, " Fatal ") && !scan::has(text, " Nonfatal ")) {
    return cleared_by(Remedy::gpu_reset, {drain, "fatal NVLink error", reset_links, link});
  }
  return listed_xid(number);
}

Meaning meaning_after_xid(int number) {
  // Only their own text tells how grave these were.
  if (number == 154 || (number >= 144 && number <= 150)) {
    return {warn, "a program was stopped by an earlier error", look_earlier, echo};
  }
  Meaning meaning = listed_xid(number);
  meaning.role = echo;
  return meaning;
}

}  // namespace sanity::inline core
