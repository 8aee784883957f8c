// Reads Slurm's files and the output of its commands, for doctor.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/doctor/facts.hpp"

namespace sanity::doctor {

// The output of `scontrol show config`.
SlurmSettings parse_shown_config(std::string_view text);
// With its includes. Throws std::system_error.
SlurmSettings read_slurm_conf(const fs::path& file);
// By key, the included file that has its last setting. Those that slurm.conf itself has last are left out.
std::map<std::string, fs::path> keys_in_includes(const fs::path& file, const std::string& cluster_name);
// The last value, or empty.
std::string setting(const SlurmSettings& settings, const std::string& key);
// For any node. False if the file cannot be read.
bool sets_entire_step_in_ns(const fs::path& job_container_conf);

// In the order of loading, with its includes. A plugin without a folder is looked for in `plugin_dirs`.
std::vector<StackEntry> read_plugstack(const fs::path& file, const std::string& plugin_dirs);
// The output of `srun --mpi=list`.
std::vector<std::string> parse_mpi_list(std::string_view text);

// Sorted.
std::vector<fs::path> files_matching(const fs::path& pattern);

}  // namespace sanity::doctor
