// The parts of the check `gpu`.
#pragma once

#include <vector>

#include "core/judge/assess.hpp"

namespace sanity::inline core::gpu_rules {

using Symptoms = std::vector<Symptom>;

// The readings of one look.
struct Look {
  explicit Look(const Readings& readings);

  Reading node;
  Readings gpus;
};

// Whether the driver answers, and every GPU of the node is there.
Symptoms judge_presence(const Look& look, const RuleContext& context);
bool answers(const Reading& gpu);

// What one look at one of the job's GPUs shows.
Symptoms judge_state(const Reading& gpu, const Look& look, const Expect& expect);

// What has changed on one of the job's GPUs. Updates `memory`, which is what was remembered of it.
Symptoms judge_changes(const Reading& gpu, const Look& look, const RuleContext& context, Reading& memory);
// What becomes of a GPU's memory at a reboot, or when an administrator resumes the node.
void forget(Reading& memory, const std::string& boot, bool resumed);

// MIG turns NVLink off, at the far ends too, and Slurm counts instances instead of GPUs.
bool uses_mig(const Look& look);

}  // namespace sanity::inline core::gpu_rules
