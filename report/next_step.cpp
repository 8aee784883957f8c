#include "report/next_step.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/judge/kernel_log/sighting.hpp"
#include "core/model/occupant.hpp"
#include "core/policy/decision.hpp"

namespace sanity::report {
namespace {

using counters::fact;
using counters::number;

// The worst finding of a case, with what was measured beside it.
struct SeenFault {
  const std::string& node;
  const Finding& finding;
  const Measurements& measurements;

  Readings readings_of(std::string_view check) const {
    const auto found = std::ranges::find(measurements, check, &Measurement::check);
    return found == measurements.end() ? Readings() : found->readings;
  }

  // Empty if the finding names no GPU, or that was not read.
  Reading gpu() const { return counters::about(readings_of("gpu"), finding.device); }
  std::string device() const { return finding.device.empty() ? "the node" : finding.device; }
  std::string gpu_name() const { return finding.device.empty() ? "the GPUs" : finding.device; }
};

// A drain's reason passes over a failure that a GPU which is not ready explains.
const Finding& worst_of(const FaultCase& fault) {
  if (fault.evidence == nullptr || fault.evidence->findings.empty()) return fault.reason.worst;
  const Findings& findings = fault.evidence->findings;
  const auto named = std::ranges::find_if(findings, [&](const Finding& finding) {
    return finding.node == fault.node && finding.check == fault.reason.worst.check && is_failure(finding.verdict);
  });
  return named == findings.end() ? findings.front() : *named;
}

bool has_wrong_result(const FaultCase& fault) {
  if (fault.reason.wrong_since || fault.reason.worst.reason == Reason::wrong_result) return true;
  if (fault.evidence == nullptr) return false;
  // As a node's summary has it, by which `resume` decides.
  return std::ranges::count(fault.evidence->findings, Reason::wrong_result, &Finding::reason) > 0 ||
         std::ranges::count(fault.evidence->measurements, Outcome::wrong, &Measurement::outcome) > 0;
}

bool is_drilled(const FaultCase& fault) {
  return fault.evidence != nullptr ? store::is_drill(*fault.evidence) : !fault.reason.worst.drill.empty();
}

bool needs_partners(const Finding& finding) {
  const Check* check = look_up_check(finding.check);
  return (check != nullptr && (check->scope == Scope::pairs || check->scope == Scope::singly_and_pairs)) ||
         finding.missed == ReferenceKind::peers;
}

std::string ticket_command(const std::string& node) {
  return fmt::format("'sanity-check history {} --rma'", node);
}

NextStep gpu_reset(const SeenFault& fault) {
  const std::string bus_id = fact(fault.gpu(), "bus_id");
  return {NextAction::reset, fmt::format("Reset {} with 'nvidia-smi --gpu-reset{}' on the node, or reboot it.",
                                         fault.gpu_name(), bus_id.empty() ? "" : " -i " + bus_id)};
}

NextStep node_reboot(const SeenFault& fault) {
  return {NextAction::reboot,
          fmt::format("Reboot the node. If the fault comes back, have {} reseated and its power checked.",
                      fault.gpu_name())};
}

NextStep gpu_reseating(const SeenFault& fault) {
  return {NextAction::reseat,
          fmt::format("Power the node off, and reseat {} and the riser or baseboard beneath.", fault.gpu_name())};
}

NextStep gpu_power(const SeenFault& fault) {
  return {NextAction::power, fmt::format("Check the power supplies, and the power cables of {}.", fault.gpu_name())};
}

NextStep for_slowdown(const SeenFault& fault) {
  constexpr std::int64_t thermal = 0x40;
  constexpr std::int64_t power_brake = 0x80;
  if ((number(fault.gpu(), "sustained_reasons") & (thermal | power_brake)) == power_brake) return gpu_power(fault);
  return {NextAction::cooling,
          fmt::format("Check the fans or the coolant, the heat sink of {} and the inlet temperature.", fault.device())};
}

NextStep for_unready(const SeenFault& fault) {
  Occupants leftovers = occupants_of(fault.gpu());
  std::erase_if(leftovers, [](const Occupant& one) { return one.employer != Employer::nobody || one.daemon; });
  if (leftovers.empty()) {
    return {NextAction::setting,
            "Its hardware may be sound. End the process, start the service or undo the setting that the reason names."};
  }
  const Occupant& largest = *std::ranges::max_element(leftovers, {}, &Occupant::bytes);
  return {NextAction::end_process,
          fmt::format("Its hardware may be sound. End process {}{}, which holds {} and belongs to no job. Reboot if it "
                      "will not die.",
                      largest.pid, largest.user.empty() ? "" : " of " + largest.user, fault.device())};
}

NextStep for_host(const SeenFault& fault) {
  const Reading* reading = host_reading_of(fault.finding, fault.measurements);
  if (reading == nullptr)
    return {NextAction::retest, "Mend the mount, the memory or the site's script that the reason names."};
  const std::string kind = fact(*reading, "kind");
  if (kind == "script") {
    return {NextAction::script, fmt::format("Run the site's script {} on the node (see host.scripts), and mend what it "
                                            "reports.",
                                            reading->subject)};
  }
  if (kind == "mount")
    return {NextAction::mount, fmt::format("Check the server of {}, and mount it again.", reading->subject)};
  const std::string dimms = fact(*reading, "dimms");
  return {NextAction::host_memory, dimms.empty()
                                       ? "Find the failing memory module in the BMC's event log, and have it replaced."
                                       : fmt::format("Have the memory module {} replaced.", dimms)};
}

NextStep for_kernel_log(const SeenFault& fault) {
  auto sightings = log_state_in(fault.readings_of("kernel-log")).sightings;
  std::erase_if(sightings, [](const Sighting& sighting) { return sighting.next_step.empty(); });
  const std::string slot = lower(slot_of(fact(fault.gpu(), "bus_id")));
  // As the rules order them. A site's override can make a lesser message the cause.
  const auto cause = std::ranges::min_element(sightings, {}, [&](const Sighting& sighting) {
    return std::tuple(sighting.verdict != EventVerdict::drain,
                      !slot.empty() && std::ranges::count(sighting.gpus, slot) == 0, sighting.role, sighting.first);
  });
  if (cause == sightings.end())
    return {NextAction::kernel_log, "Run 'dmesg | sanity-check explain' on the node, and do as it says."};
  return {NextAction::kernel_log, fmt::format("For {}: {}", title_of(cause->code, cause->follows), cause->next_step)};
}

NextStep for_gpu(const SeenFault& fault) {
  constexpr std::int64_t unpowered = 8;
  const Reading gpu = fault.gpu();
  if (number(gpu, "status") == unpowered) return gpu_power(fault);
  if (number(gpu, "status") + number(gpu, "off_bus") + number(gpu, "unlisted") > 0) return node_reboot(fault);
  if (number(gpu, "remap_pending") + number(gpu, "retirement_pending") > 0) return gpu_reset(fault);
  if (number(gpu, "pcie_width") < number(gpu, "max_pcie_width")) return gpu_reseating(fault);
  return {NextAction::reboot,
          "Do what the reason says, or else reboot the node. A GPU or an NVLink that stays away "
          "needs service."};
}

NextStep for_active_check(const SeenFault& fault, const Check& check) {
  const Finding& finding = fault.finding;
  if (check.name == "pcie" || check.name == "nvlink" || finding.reason == Reason::slow_link)
    return gpu_reseating(fault);
  if (check.name == "loopback" || check.scope == Scope::pairs) {
    return {NextAction::cable, fmt::format("Check the node's network cables, transceivers and switch ports; "
                                           "'sanity-check retest --checks rails {}' names the rail.",
                                           fault.node)};
  }
  if (finding.reason != Reason::slow) {
    return {NextAction::reboot, "Run 'dmesg | sanity-check explain' on the node, and then reboot it."};
  }
  std::string text = fmt::format("Check the cooling, the power supplies and the clocks of {}.", fault.device());
  if (finding.missed == ReferenceKind::floor) text += " If all of its model fail, the floor is too high.";
  if (finding.missed == ReferenceKind::baseline)
    text += " If it was slowed on purpose, --repaired starts a new baseline.";
  return {NextAction::cooling, text};
}

NextStep for_finding(const SeenFault& fault) {
  const Finding& finding = fault.finding;
  if (finding.check == "host") return for_host(fault);
  if (finding.reason == Reason::not_ready) return for_unready(fault);
  if (finding.remedy == Remedy::gpu_reset) return gpu_reset(fault);
  if (finding.remedy == Remedy::reboot) return node_reboot(fault);
  if (finding.reason == Reason::hardware_slowdown) return for_slowdown(fault);
  if (finding.check == "kernel-log") return for_kernel_log(fault);
  if (finding.check == "gpu") return for_gpu(fault);
  if (finding.check == "fabric") {
    return {NextAction::cable, fmt::format("Check the cable and the transceivers of {}, its switch port and the subnet "
                                           "manager.",
                                           finding.device.empty() ? "the port" : finding.device)};
  }
  const Check* check = look_up_check(finding.check);
  return check != nullptr ? for_active_check(fault, *check) : NextStep{NextAction::retest, "Remove the cause."};
}

NextStep cure_for(const FaultCase& fault) {
  const std::string send = "Send the vendor " + ticket_command(fault.node) + ".";
  if (!fault.rma.empty()) return {NextAction::replace, fmt::format("Replace {}. {}", fault.rma, send)};
  if (is_drilled(fault) && !fault.reason.wrong_since)
    return {NextAction::end_drill, "This is a drill, and no fault. Take it out of 'drills' in sanity-check.conf."};
  if (has_wrong_result(fault)) {
    return {NextAction::replace, "It gave a wrong result, which a later pass does not undo. Have it repaired. " + send};
  }
  if (fault.reason.silent) {
    return {NextAction::console,
            "It stopped answering. Look at its power, its console, its network and the BMC's event log."};
  }
  static const Measurements none;
  NextStep step =
      for_finding({fault.node, worst_of(fault), fault.evidence != nullptr ? fault.evidence->measurements : none});
  if (fault.remedy == nullptr || (step.action != NextAction::reset && step.action != NextAction::reboot)) return step;
  if (fault.remedy->remedy == Remedy::gpu_reset)
    return {NextAction::reboot, "A GPU reset was carried out already. If the fault stays, reboot the node."};
  return {NextAction::reseat,
          "A reboot was carried out already. If the fault stays, power-cycle the node and have the "
          "device reseated, or send the vendor " +
              ticket_command(fault.node) + "."};
}

}  // namespace

const Reading* host_reading_of(const Finding& finding, const Measurements& measurements) {
  const Reading* named = nullptr;
  const Reading* memory = nullptr;
  for (const Measurement& measurement : measurements) {
    if (measurement.check != "host") continue;
    for (const Reading& reading : measurement.readings) {
      const std::string kind = fact(reading, "kind");
      // A finding of `host` has no device, and begins with the script's name or the mount's path.
      if ((kind == "script" || kind == "mount") && finding.detail.starts_with(reading.subject + " ")) named = &reading;
      if (memory == nullptr && number(reading, "uncorrected") + number(reading, "corrupted_kb") > 0) memory = &reading;
    }
  }
  return named != nullptr ? named : memory;
}

NextStep step_for_drain(const FaultCase& fault) {
  NextStep step = cure_for(fault);
  const Finding& worst = worst_of(fault);
  const std::string repaired = fmt::format("'sanity-check resume --repaired {}'", fault.node);
  const std::string resume = fmt::format("'sanity-check resume {}'", fault.node);
  if (!fault.repeat_offender.empty() && !is_not_ready(worst) && step.action != NextAction::replace) {
    step.text += fmt::format(" It is a repeat offender, {}; 'sanity-check history {}' lists them. So it needs {}.",
                             fault.repeat_offender, fault.node, repaired);
  } else if (has_wrong_result(fault) && step.action == NextAction::end_drill) {
    step.text += fmt::format(" Then run 'sanity-check resume --despite-wrong-result {}'.", fault.node);
  } else if (step.action == NextAction::replace) {
    const bool may_override = fault.rma.empty() && fault.repeat_offender.empty();
    step.text += fmt::format(" After the repair, run {}{}.", repaired,
                             may_override ? "; without one, only --despite-wrong-result returns it" : "");
  } else if (step.action == NextAction::end_drill || is_not_ready(worst)) {
    step.text += fmt::format(" Then run {}.", resume);
  } else {
    step.text += fmt::format(
        " See with 'sanity-check retest {}' whether it still fails. Then run {}, with --repaired if "
        "hardware was changed.",
        fault.node, resume);
  }
  if (needs_partners(worst)) step.text += " Its test needs idle partners, for which --wait queues.";
  return step;
}

NextStep step_for_suspect(const FaultCase& fault) {
  NextStep step = cure_for(fault);
  const std::string checks = fault.evidence != nullptr ? join(fault.evidence->checks, ",") : "";
  if (step.action != NextAction::end_drill) step.text.insert(0, "It still takes jobs. ");
  step.text += fmt::format(" A pass in the idle sweep or in 'sanity-check retest {}{}' clears it.",
                           checks.empty() ? "" : "--checks " + checks + " ", fault.node);
  return step;
}

}  // namespace sanity::report
