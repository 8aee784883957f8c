#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tools/doctor/facts.hpp"

namespace sanity::doctor {

// The output of `scontrol show config`.
SlurmSettings parse_shown_config(std::string_view text);
// With its includes. Throws std::system_error.
SlurmSettings read_slurm_conf(const std::filesystem::path& file);
// The last value, or empty.
std::string setting(const SlurmSettings& settings, const std::string& key);
// For any node. False if the file cannot be read.
bool sets_entire_step_in_ns(const std::filesystem::path& job_container_conf);

// In the order of loading, with its includes. A plugin without a folder is looked for in `plugin_dirs`.
std::vector<StackEntry> read_plugstack(const std::filesystem::path& file, const std::string& plugin_dirs);
// The output of `srun --mpi=list`.
std::vector<std::string> parse_mpi_list(std::string_view text);

// Sorted.
std::vector<std::filesystem::path> files_matching(const std::filesystem::path& pattern);

}  // namespace sanity::doctor
