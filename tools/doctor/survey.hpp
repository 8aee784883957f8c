// Gathering the facts. Nothing here judges them, or changes anything.
#pragma once

#include <string>

#include "tools/doctor/facts.hpp"

namespace sanity::doctor {

// Of the installation that the running program belongs to. An empty name is the site's configuration.
HostFacts survey_host(const std::string& config_file);
// Calls no daemon unless `ask_controller`.
SlurmFacts survey_slurm(const HostFacts& host, bool ask_controller);

PathFacts survey_path(Purpose purpose, const fs::path& path);
Plugin survey_plugin(const fs::path& file);
// Of a key whose value is text. `group` is empty for one at the top.
std::optional<SettingLine> find_setting_line(const fs::path& config_file, std::string_view group, std::string_view key);
SlurmConf with_hooks(const SlurmSettings& settings, const SlurmFacts& slurm, const HostFacts& host);

}  // namespace sanity::doctor
