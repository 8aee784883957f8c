// The steps of a cure that change a setting where it stands.
#pragma once

#include "tools/doctor/cure.hpp"
#include "tools/doctor/facts.hpp"

namespace sanity::doctor {

// Each line is KEY=VALUE, and goes to the file that has the key now, or else to slurm.conf.
CureSteps set_in_slurm_conf(const SlurmFacts& slurm, const Lines& lines);
// Settings for the same file become one step.
void add_steps(CureSteps& steps, const CureSteps& more);

// For a key of HostFacts::setting_lines; no step if it is not among them. A second `policy = { }` would be an error,
// and a drop-in would leave a line behind that no longer counts.
CureSteps change_setting(const HostFacts& host, const std::string& key, const std::string& value);

}  // namespace sanity::doctor
