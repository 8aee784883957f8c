#pragma once

#include <cstdint>

// What the plugin and the programs that it starts agree on.
namespace sanity {

// The socket between root's warden and the job owner's side, in both of them.
constexpr int warden_fd = 3;

// The one exit status that keeps a job from running. Any other, a crash included, lets it run.
constexpr int halt_status = 10;

// The answer of `stage needed` when a job has neither a gate nor anything to be told. Any other starts a warden.
constexpr int not_needed_status = 12;

// Root's `srun --no-allocate`, which our own confirmation uses, makes up job ids from here on.
constexpr std::uint32_t first_unallocated_job = 0xffff0000;

// Set in the steps that we launch ourselves, so that they are not checked in their turn.
constexpr const char* own_step_variable = "SANITY_CHECK_OWN_STEP";

// Set in the step through which an srun's gate reaches root. It holds 1 for a check in the middle of a job or else 0,
// and then the request.
constexpr const char* appeal_variable = "SANITY_CHECK_APPEAL";

}  // namespace sanity
