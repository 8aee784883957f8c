// The view of the fleet that `nodes` and `history` share.
#pragma once

#include "report/fleet.hpp"

namespace sanity::cli {

// Asks Slurm and reads shared_dir; see read_fleet. If one of them fails, a note says so.
report::Fleet survey_fleet(const Config& config, const report::FleetQuery& query = {});
// Inconclusive if neither could be read.
int exit_status_of(const report::Fleet& fleet);
// The same in words, for --help.
constexpr const char* fleet_exit_statuses = "0 shown, whatever is amiss; 3 neither Slurm nor shared_dir could be read";
constexpr const char* fleet_bad_input = "usage, configuration or an unknown node";

// The nodes of host lists, each once, in the order given. Throws InputError.
Names nodes_in_lists(const Lines& lists);
// Throws InputError if Slurm lacks one of them, and it has no history either.
void require_known(const report::Fleet& fleet, const Names& nodes);

}  // namespace sanity::cli
