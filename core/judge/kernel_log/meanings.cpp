#include "core/judge/kernel_log/meanings.hpp"

#include <algorithm>
#include <array>

namespace sanity::inline core {
namespace {

using enum EventVerdict;
using enum EventRole;

constexpr std::string_view nothing = "Nothing to do.";
constexpr std::string_view debug = "Most likely a bug in the program: run it under compute-sanitizer.";
constexpr std::string_view look_earlier = "Look at the Xid before this one; alone, it means that a program was killed.";
constexpr std::string_view watch = "The node can stay in service; drain it if this repeats.";
constexpr std::string_view look_up = "Look the number up in NVIDIA's catalog; drain the node if it repeats.";
constexpr std::string_view reset_idle = "Reset the GPU when it is next idle.";
constexpr std::string_view reset = "Drain the node and reset the GPU or reboot; call the vendor if it comes back.";
constexpr std::string_view replace =
    "Drain the node, run nvidia-bug-report.sh, and ask the vendor about replacing the GPU.";
constexpr std::string_view power_cycle =
    "Drain and power-cycle the node; if it comes back, check the GPU's seating and power.";
constexpr std::string_view reset_links = "Drain the node, reset all GPUs and NVSwitches or reboot, and test the links.";
constexpr std::string_view cooling = "Check the fans, the airflow and the inlet temperature.";
constexpr std::string_view reseat = "If this is a GPU, an adapter or a bridge above one, drain the node and reseat it.";
constexpr std::string_view watch_slot = "Harmless if rare; reseat the device if it keeps coming.";
constexpr std::string_view reset_adapter =
    "Drain and reboot the node; if it comes back, update the adapter's firmware or replace it.";
constexpr std::string_view cable = "Check the cable and its transceivers, and the switch port.";

struct Numbered {
  int first;
  int last;
  Meaning meaning;
};

constexpr Meaning off_the_bus{drain, "fell off the bus", power_cycle};

// The verdicts follow NVIDIA's Xid catalog of October 2025.
constexpr auto xids = std::to_array<Numbered>({
    {11, 11, {app, "invalid command stream", debug}},
    {13, 13, {app, "exception in a GPU program", debug}},
    {25, 25, {app, "illegal command stream", debug}},
    {31, 31, {app, "illegal memory access", debug}},
    {32, 32, {app, "corrupt command stream", debug}},
    {43, 43, {app, "a program was stopped after its own fault", debug}},
    {45, 45, {app, "a program's work was cancelled", look_earlier, echo}},
    {46, 46, {drain, "stopped processing", reset}},
    {48, 48, {drain, "double-bit ECC error", reset}},
    {54, 54, {drain, "auxiliary power is not connected", "Drain the node and check the GPU's power cables."}},
    {62, 62, {drain, "a microcontroller halted", reset}},
    {63, 63, {warn, "memory was marked for remapping", reset_idle}},
    {64, 64, {drain, "memory could not be remapped", replace}},
    {69, 69, {app, "graphics engine class error", debug}},
    {74, 74, {drain, "NVLink error", reset_links, link}},
    {79, 79, off_the_bus},
    {80, 80, {app, "corrupt data was sent to the GPU", debug}},
    {92, 92, {warn, "many single-bit ECC errors", watch}},
    {94,
     94,
     {warn, "contained memory error", "Run the program again, and reset the GPU when it is next idle.", root, true}},
    {95, 95, {drain, "uncontained memory error", reset}},
    {106, 107, {none, "test message", nothing}},
    {109, 109, {drain, "context switch timeout", reset}},
    {110, 110, {drain, "security fault", power_cycle}},
    {119, 119, {drain, "GSP firmware timeout", reset}},
    {120, 120, {drain, "GSP firmware error", reset}},
    {136, 136, {drain, "link training failed", reset_links, link}},
    {140, 140, {drain, "unrecovered ECC error", reset}},
    {143, 143, {drain, "failed to initialise", power_cycle}},
    {144, 150, {warn, "NVLink error, not fatal", watch, link}},
    {151, 151, {drain, "key rotation error", reset}},
    {154, 154, {drain, "the driver asks for recovery", reset, echo}},
    {155, 155, {drain, "NVLink was taken down", reset_links, link}},
    {156, 156, {drain, "part of the GPU was retired", reset}},
    {158, 158, {drain, "fatal timeout", reset}},
});

constexpr Meaning fatal_switch{drain, "fatal NVSwitch error", reset_links};
constexpr Meaning stalled_switch{drain, "NVSwitch error that stalls traffic", reset_links};

// An SXid's later lines do not say Fatal, so those known to be are listed.
constexpr auto sxids = std::to_array<Numbered>({
    {10003, 10003, fatal_switch},
    {10004, 10005, {warn, "NVSwitch is too hot", cooling}},
    {11004, 11004, stalled_switch},
    {12020, 12020, fatal_switch},
    {12028, 12028, stalled_switch},
    {20034, 20034, {drain, "an NVSwitch link went down", reset_links}},
    {22003, 22003, fatal_switch},
    {22011, 22012, fatal_switch},
    {22013, 22013, {none, "routine NVSwitch interrupt", nothing}},
    {23001, 23017, fatal_switch},
});

constexpr auto gpu_rows = std::to_array<Phrase>({
    {"fallen off the bus", "xid79", off_the_bus},
    {"RmInitAdapter failed", "rminit", {drain, "the driver could not start the GPU", power_cycle}},
    {"postRxDetLinkMask failed", "nvrm", {warn, "NVLink discovery failed", watch, link}},
    {"Rx Detect Link mask", "nvrm", {warn, "NVLink discovery failed", watch, link}},
});

constexpr Meaning corrected{warn, "corrected PCIe error", watch_slot};
constexpr Meaning uncorrected{warn, "uncorrected PCIe error, not fatal", watch};
constexpr Meaning error_details{warn, "details of a PCIe error", watch_slot, echo};

constexpr auto aer_rows = std::to_array<Phrase>({
    {"(Fatal)", "aer", {drain, "fatal PCIe error", reseat}},
    {"can't recover", "aer", {drain, "no recovery from a PCIe error", reseat}},
    {"(Non-Fatal)", "aer", uncorrected},
    {"recovery failed", "aer", {warn, "recovery from a PCIe error failed", watch}},
    {"Corrected", "aer", corrected},
    {"Correctable", "aer", corrected},
    {"aer_layer=", "aer", error_details},
    {"aer_status:", "aer", error_details},
});

constexpr auto mlx5_rows = std::to_array<Phrase>({
    {"health compromised", "mlx5", {drain, "adapter firmware stopped", reset_adapter}},
    {"Will cause a leak of a command", "mlx5", {drain, "adapter command timed out", reset_adapter}},
    {"Fatal error ", "mlx5", {drain, "fatal adapter error", reset_adapter}},
    {"Health issue observed", "mlx5", {warn, "adapter reported a health issue", watch}},
    {"insufficient power",
     "mlx5",
     {warn, "adapter's slot offers too little power", "Check the slot's power limit in the BIOS."}},
    {"Cable error", "mlx5", {warn, "cable or transceiver error", cable}},
    {"High temperature", "mlx5", {warn, "adapter is too hot", cooling}},
    {"TX timeout detected", "mlx5", {warn, "adapter transmit timeout", watch}},
});

Meaning find(std::span<const Numbered> table, int number, const Meaning& otherwise) {
  const auto row = std::ranges::lower_bound(table, number, {}, &Numbered::last);
  return row != table.end() && row->first <= number ? row->meaning : otherwise;
}

bool has(std::string_view text, std::string_view words) {
  return text.find(words) != std::string_view::npos;
}

}  // namespace

std::optional<Meaning> meaning_of_xid(int number, std::string_view text) {
  if (number == 154 && has(text, " to 0x0 (None)")) return std::nullopt;
  if (number == 45 && has(text, "previous Xid")) {
    return Meaning{warn, "a program was stopped by an earlier error", look_earlier, echo};
  }
  if (number >= 144 && number <= 150 && has(text, " Fatal ") && !has(text, " Nonfatal ")) {
    return Meaning{drain, "fatal NVLink error", reset_links, link};
  }
  return find(xids, number, {warn, "GPU error", look_up});
}

Meaning meaning_of_sxid(int number, std::string_view text) {
  const Meaning listed = find(sxids, number, {warn, "NVSwitch error", look_up});
  const bool fatal = text.starts_with("Fatal") || text.starts_with("Severity 1 ");
  return fatal && listed.verdict == warn ? fatal_switch : listed;
}

std::span<const Phrase> gpu_phrases() {
  return gpu_rows;
}

std::span<const Phrase> aer_phrases() {
  return aer_rows;
}

std::span<const Phrase> mlx5_phrases() {
  return mlx5_rows;
}

}  // namespace sanity::inline core
