#include "core/judge/kernel_log/meanings.hpp"

#include <algorithm>
#include <array>

#include "core/judge/kernel_log/next_steps.hpp"
#include "core/judge/kernel_log/scan.hpp"

namespace sanity::inline core {
namespace {

using enum EventVerdict;
using enum EventRole;
using namespace step;

struct Sxids {
  int first;
  int last;
  Meaning meaning;
};

// A reset of the switches too means stopping Fabric Manager around it, which a reboot does by itself.
constexpr Meaning fatal_switch = cleared_by(Remedy::reboot, {drain, "fatal NVSwitch error", reset_links});
constexpr Meaning overheated_switch{drain, "NVSwitch shut down for heat",
                                    "Drain the node, mend its cooling, and power-cycle it."};

// An SXid's later lines do not say Fatal, so those known to be are listed.
constexpr auto sxids = std::to_array<Sxids>({
    {10003, 10003, fatal_switch},
    {10004, 10005, {warn, "NVSwitch is too hot", cooling}},
    {10006, 10006, overheated_switch},
    {11004, 11004, cleared_by(Remedy::reboot, {drain, "NVSwitch error that stalls traffic", reset_links})},
    {12020, 12020, fatal_switch},
    {12028, 12028, {warn, "NVSwitch refused an access", "Run the nvlink check; if it passes, a program caused this."}},
    {20034, 20034, cleared_by(Remedy::reboot, {drain, "an NVSwitch link went down", reset_links})},
    {22003, 22003, fatal_switch},
    {22011, 22012, fatal_switch},
    {22013, 22013, {none, "routine NVSwitch interrupt", nothing}},
    {23001, 23017, fatal_switch},
    {28001, 28004, {warn, "NVSwitch's transceivers are too hot", cooling}},
    {28005, 28005, overheated_switch},
});

constexpr Meaning gpu_not_started{drain, "the driver could not start the GPU", power_cycle};
constexpr Meaning no_address_range{drain, "the GPU was given no address range",
                                   "Drain and power-cycle the node; if it comes back, check the BIOS's PCI settings."};
constexpr Meaning switch_not_started{drain, "the driver could not start an NVSwitch", reset_links};

constexpr auto gpu_rows = std::to_array<Phrase>({
    {"fallen off the bus", "xid79", cleared_by(Remedy::reboot, {drain, "fell off the bus", power_cycle})},
    {"RmInitAdapter failed", "rminit", gpu_not_started},
    {"rm_init_adapter failed", "rminit", gpu_not_started},
    {"Cannot use this GPU", "rminit", gpu_not_started},
    {"necessary power cables", "rminit", {drain, "the GPU's power cables are not connected", power_cables}},
    {"I/O region assigned to your NVIDIA device is invalid", "rminit", no_address_range},
    {" is 0M @ 0x", "rminit", no_address_range, "BAR"},
    {"postRxDetLinkMask failed", "nvrm", {warn, "NVLink discovery failed", test_links, link}},
    {"Rx Detect Link mask", "nvrm", {warn, "NVLink discovery failed", test_links, link}},
});

constexpr auto nvswitch_rows = std::to_array<Phrase>({
    {"Failed to initialize device", "nvswitch", switch_not_started},
    {"Failed during device post init", "nvswitch", switch_not_started},
    {"Interrupts disabled to avoid a storm", "nvswitch", {warn, "NVSwitch raised too many interrupts", test_links}},
});

constexpr Meaning corrected{warn, "corrected PCIe error", watch_slot};
constexpr Meaning error_details{warn, "details of a PCIe error", watch_slot, echo};
// Whatever set it off, containment takes the link down, and with it every device below the port.
constexpr Meaning contained{drain, "a PCIe link was shut down after an error", reseat};

constexpr auto pcie_rows = std::to_array<Phrase>({
    {"containment event", "dpc", contained},
    {"DPC", "dpc", contained, " detected"},
    {"EDR event received", "dpc", {warn, "firmware announced that a PCIe link was shut down", watch, echo}},
    {"(Fatal)", "aer", {drain, "fatal PCIe error", reseat}},
    {"can't recover", "aer", {drain, "no recovery from a PCIe error", reseat}},
    {"(Non-Fatal)", "aer", {warn, "uncorrected PCIe error, not fatal", watch}},
    {"recovery failed", "aer", {warn, "recovery from a PCIe error failed", watch}},
    {"Corrected", "aer", corrected},
    {"Correctable", "aer", corrected},
    {"aer_layer=", "aer", error_details},
    {"aer_status:", "aer", error_details},
});

constexpr Meaning fatal_adapter{drain, "fatal adapter error", reset_adapter};
constexpr Meaning adapter_timeout{drain, "adapter command timed out", reset_adapter};
constexpr Meaning adapter_not_started{drain, "the driver could not start the adapter", reset_adapter};

constexpr auto mlx5_rows = std::to_array<Phrase>({
    {"health compromised", "mlx5", {drain, "adapter firmware stopped", reset_adapter}},
    {"Will cause a leak of a command", "mlx5", adapter_timeout},
    {"Fatal error ", "mlx5", fatal_adapter},
    {"health recovery failed", "mlx5", fatal_adapter},
    {"health recovery flow aborted", "mlx5", fatal_adapter},
    {"Driver is in error state", "mlx5", fatal_adapter},
    {"PCI slot is unavailable", "mlx5", fatal_adapter},
    {"initializing state, aborting", "mlx5", adapter_not_started},
    {"Health issue observed", "mlx5", {warn, "adapter reported a health issue", watch}},
    {"No done completion", "mlx5", {warn, "adapter was late with a command", watch}},
    {"insufficient power",
     "mlx5",
     {warn, "adapter's slot offers too little power", "Check the slot's power limit in the BIOS."}},
    {"Cable error", "mlx5", {warn, "cable or transceiver error", cable}},
    {"High temperature", "mlx5", {warn, "adapter is too hot", cooling}},
    {"TX timeout detected", "mlx5", {warn, "adapter transmit timeout", watch}},
});

constexpr Meaning efa_closed{drain, "adapter takes no more commands",
                             "Drain and reboot the node; if it comes back, replace the instance."};

// After one command has timed out, the driver closes the queue for good. A command that the device refuses, which any
// program can bring about, ends in another error than ETIME (62) or ENODEV (19).
constexpr auto efa_rows = std::to_array<Phrase>({
    {"Admin queue is closed", "efa", efa_closed},
    {"didn't send any completion for admin cmd", "efa", efa_closed},
    {"didn't receive any MSI-X interrupt for admin cmd", "efa", efa_closed},
    {"Wait for completion (polling) timeout", "efa", efa_closed},
    {"Changing the admin queue running state", "efa", efa_closed},
    {"Failed to process command ", "efa", efa_closed, " err -62"},
    {"Failed to submit command ", "efa", efa_closed, " err -19"},
    {"Device isn't ready", "efa", adapter_not_started},
    {"Reset indication didn't turn", "efa", adapter_not_started},
});

}  // namespace

Meaning meaning_of_sxid(int number, std::string_view text) {
  // One of the two sensors reports its shutdown under the code of a mere slowdown.
  if (scan::has(text, "OVERT Threshold") || scan::has(text, "Shutting Down")) return overheated_switch;
  const auto* row = std::ranges::lower_bound(sxids, number, {}, &Sxids::last);
  const Meaning listed =
      row != sxids.end() && row->first <= number ? row->meaning : Meaning{warn, "NVSwitch error", test_links};
  const bool fatal = text.starts_with("Fatal") || text.starts_with("Severity 1 ");
  return fatal && listed.verdict == warn ? fatal_switch : listed;
}

std::span<const Phrase> gpu_phrases() {
  return gpu_rows;
}

std::span<const Phrase> nvswitch_phrases() {
  return nvswitch_rows;
}

std::span<const Phrase> pcie_phrases() {
  return pcie_rows;
}

std::span<const Phrase> mlx5_phrases() {
  return mlx5_rows;
}

std::span<const Phrase> efa_phrases() {
  return efa_rows;
}

std::optional<KernelEvent> failed_probe(std::string_view driver, std::string address) {
  // A virtual function's probe can fail on a sound adapter, and dead firmware has messages of its own.
  constexpr Meaning unbound{warn, "the driver did not take the adapter", "See the messages before this one for why."};
  const auto event = [&](const char* code, EventSource source, const Meaning& meaning) {
    return KernelEvent{code, std::move(address), source, meaning};
  };
  if (driver == "nvidia") return event("rminit", EventSource::gpu, gpu_not_started);
  if (driver == "nvidia-nvswitch") return event("nvswitch", EventSource::nvswitch, switch_not_started);
  if (driver == "efa") return event("efa", EventSource::adapter, adapter_not_started);
  if (driver == "mlx5_core") return event("mlx5", EventSource::adapter, unbound);
  return std::nullopt;
}

}  // namespace sanity::inline core
