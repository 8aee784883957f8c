// Where the proving job goes: the partition, account, reservation and GPU that the site asks for.
#pragma once

#include "tools/doctor/proof.hpp"
#include "tools/doctor/submitter.hpp"

namespace sanity::doctor {

// Each is a list of sbatch's options, and the plainest comes first. Throws InputError and slurm::Error.
std::vector<Arguments> ways_to_try(const Config& config, const Submitter& submitter, const ProofOptions& options);

struct PlacementChoice {
  std::optional<Arguments> options;  // nothing if Slurm refuses every way
  std::string complaint;             // then, its reasons
};

// Asks `sbatch --test-only` with `job`'s arguments for the way that starts first. That one and those that Slurm has
// refused are taken out of `ways`.
PlacementChoice choose_placement(const Submitter& submitter, const Arguments& job, std::vector<Arguments>& ways);

// What one of Slurm's commands said, on one line and without its prefixes.
std::string complaint_in(const std::string& output);

}  // namespace sanity::doctor
