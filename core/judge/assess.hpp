// The rules that need no other node: they turn a measurement's readings into symptoms. One file in rules/ for each
// check.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/model/measurement.hpp"
#include "core/model/site.hpp"

namespace sanity::inline core {

struct RuleContext {
  Site site;
  std::int64_t now = 0;  // seconds since 1970
  int gres_gpus = 0;     // how many Slurm has for this node; 0 if unknown
  bool resumed = false;  // an administrator has returned the node to service since the last look
  bool in_job = false;   // a job is about to start, or has just ended; otherwise somebody ran the command
  bool epilog = false;
  Readings remembered;              // what this check's last look on this node wished to keep
  Readings at_prolog;               // in the epilog: this check's readings before the job
  std::vector<Measurement> beside;  // the checks that ran before this one, in the same look
};

struct Assessment {
  std::vector<Symptom> symptoms;
  std::string summary;  // for a check without a figure: what was looked at, as in "8 GPUs, at most 41 C"
  Readings remember;    // for the next look; only passive checks have one
};

// Sets the symptoms and the detail of a verified measurement, and returns what to remember.
Readings assess(Measurement& measurement, const RuleContext& context);

Assessment assess_gpu(const Measurement& measurement, const RuleContext& context);
Assessment assess_kernel_log(const Measurement& measurement, const RuleContext& context);
Assessment assess_fabric(const Measurement& measurement, const RuleContext& context);
Assessment assess_host(const Measurement& measurement, const RuleContext& context);
Assessment assess_pcie(const Measurement& measurement, const RuleContext& context);
Assessment assess_nvlink(const Measurement& measurement, const RuleContext& context);
Assessment assess_burn(const Measurement& measurement, const RuleContext& context);
Assessment assess_transport(const Measurement& measurement, const RuleContext& context);

}  // namespace sanity::inline core
