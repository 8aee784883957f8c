// What an administrator should do about a node's fault.
#pragma once

#include <string>

#include "core/model/wording.hpp"
#include "store/incidents.hpp"

namespace sanity::report {

// The first thing to do. It is `none` for someone else's drain, and `retest` where the fault suggests nothing.
enum class NextAction : std::uint8_t {
  none,
  retest,
  end_drill,
  replace,
  reset,
  reboot,
  reseat,
  cable,
  cooling,
  power,
  host_memory,
  mount,
  script,
  end_process,
  setting,
  kernel_log,
  console
};
SANITY_NAMES(NextAction, "none", "retest", "end-drill", "replace", "reset", "reboot", "reseat", "cable", "cooling",
             "power", "host-memory", "mount", "script", "end-process", "setting", "kernel-log", "console")

struct NextStep {
  NextAction action = NextAction::none;
  std::string text;  // whole sentences
};

struct FaultCase {
  std::string node;
  DrainReason reason;                             // all that is known where there is no evidence
  const store::NodeIncident* evidence = nullptr;  // may be null
  const store::NodeIncident* remedy = nullptr;    // the latest that was carried out since; may be null
  std::string rma;                                // as in "gpu3: a row remap failed"; empty if no GPU is a candidate
  std::string repeat_offender;                    // as in a node's summary
};

// How to remove the cause, and then how to return the node to service.
NextStep step_for_drain(const FaultCase& fault);
// The same for a node that failed and stays in service.
NextStep step_for_suspect(const FaultCase& fault);

// The reading of `host` that a finding of that check is about: a script's, a mount's or the memory's. May be null.
const Reading* host_reading_of(const Finding& finding, const Measurements& measurements);

}  // namespace sanity::report
