#pragma once

#include <cstdint>
#include <string>

namespace sanity {

// What the plugin hands to the programs that it starts. The job's id is Slurm's; the owner can forge the rest.
struct Handover {
  std::uint32_t job = 0;
  std::string request;
  std::string partition;
  bool batch = true;   // otherwise an srun's gate is appealing to root
  bool again = false;  // as in Occasion
};

// Root, beside a step whose task waits for the verdict: has the gate run, confirms what it reports, and acts.
int run_warden(const Handover& handover);

}  // namespace sanity
