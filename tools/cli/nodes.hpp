// The view of the fleet that `nodes` and `history` share.
#pragma once

#include "report/fleet.hpp"

namespace sanity::cli {

// Asks Slurm and reads shared_dir; see read_fleet. If one of them fails, a note says so.
report::Fleet survey_fleet(const Config& config, const std::string& also = "");
// Inconclusive if neither could be read.
int exit_status_of(const report::Fleet& fleet);

}  // namespace sanity::cli
