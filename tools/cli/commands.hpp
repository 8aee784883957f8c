// The commands of sanity-check. Each is in the file of its name.
#pragma once

#include "tools/cli/command_line.hpp"

namespace sanity::cli {

void add_run_command(CommandLine& line);
void add_list_command(CommandLine& line);
void add_explain_command(CommandLine& line);
void add_brake_command(CommandLine& line);
void add_nodes_command(CommandLine& line);
void add_history_command(CommandLine& line);
// retest and resume
void add_service_commands(CommandLine& line);
void add_doctor_command(CommandLine& line);
void add_rollout_command(CommandLine& line);
void add_stats_command(CommandLine& line);
void add_report_command(CommandLine& line);
void add_watch_command(CommandLine& line);

}  // namespace sanity::cli
