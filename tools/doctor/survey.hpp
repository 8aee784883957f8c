#pragma once

#include <filesystem>
#include <string>

#include "tools/doctor/facts.hpp"

// Gathering the facts. Nothing here judges them, or changes anything.
namespace sanity::doctor {

// Of the installation that the running program belongs to. An empty name is the site's configuration.
HostFacts survey_host(const std::string& config_file);
// Calls no daemon unless `ask_controller`.
SlurmFacts survey_slurm(const HostFacts& host, bool ask_controller);

PathFacts survey_path(Purpose purpose, const std::filesystem::path& path);
Plugin survey_plugin(const std::filesystem::path& file);
SlurmConf with_hooks(const SlurmSettings& settings, const HostFacts& host);

}  // namespace sanity::doctor
