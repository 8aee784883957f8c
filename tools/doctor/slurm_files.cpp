#include "tools/doctor/slurm_files.hpp"

#include <glob.h>

#include <algorithm>
#include <span>
#include <sstream>
#include <system_error>

#include "base/files.hpp"
#include "base/text.hpp"
#include "core/config/slurm_conf.hpp"

namespace sanity::doctor {
namespace {

constexpr int deepest_include = 8;

fs::path locate(const fs::path& plugin, const std::string& plugin_dirs) {
  for (const std::string& folder : split(plugin.is_absolute() ? "/" : plugin_dirs, ":")) {
    std::error_code absent;
    if (fs::path found = fs::canonical(folder / plugin, absent); !absent) return found;
  }
  return plugin;
}

// plugstack.conf has a syntax of its own. An include may be a pattern, and starts from the including file's folder.
// NOLINTNEXTLINE(misc-no-recursion): bounded by deepest_include
void read_stack(const fs::path& file, const std::string& plugin_dirs, int depth, int top_line,
                std::vector<StackEntry>& stack) {
  std::istringstream text(read_file(file));
  int number = 0;
  for (std::string line; std::getline(text, line);) {
    ++number;
    const int top = depth == 0 ? number : top_line;
    const auto words = split(line.substr(0, line.find('#')), " \t");
    if (words.size() < 2) continue;
    if (lower(words[0]) != "include") {
      stack.push_back({file, lower(words[0]) == "required", locate(words[1], plugin_dirs), number, top});
    } else if (depth < deepest_include) {
      for (const fs::path& included : files_matching(file.parent_path() / words[1]))
        read_stack(included, plugin_dirs, depth + 1, top, stack);
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by deepest_include
void note_files_of_keys(const fs::path& file, const fs::path& folder, const std::string& cluster_name, int depth,
                        std::map<std::string, fs::path>& files) {
  for (const std::string& whole : split(read_if_there(file).value_or(""), "\n")) {
    const std::string line = whole.substr(0, whole.find('#'));
    if (auto words = split(line, " \t"); words.size() > 1 && lower(words[0]) == "include") {
      if (const auto at = words[1].find("%c"); at != std::string::npos) words[1].replace(at, 2, lower(cluster_name));
      if (depth < deepest_include) note_files_of_keys(folder / words[1], folder, cluster_name, depth + 1, files);
    }
    // Slurm takes one of these keys to a line.
    if (const auto equals = line.find('='); equals != std::string::npos)
      files[lower(trim(line.substr(0, equals)))] = file;
  }
}

}  // namespace

SlurmSettings parse_shown_config(std::string_view text) {
  SlurmSettings settings;
  for (const std::string& line : split(text, "\n")) {
    const auto equals = line.find('=');
    if (equals == std::string::npos) continue;
    std::string value(trim(line.substr(equals + 1)));
    if (value.ends_with(" sec")) value.resize(value.size() - 4);
    // From 24.05 there can be several: Prolog[0], Prolog[1].
    const std::string key = lower(trim(line.substr(0, std::min(equals, line.find('[')))));
    if (!value.empty() && value != "(null)") settings[key].push_back(value);
  }
  return settings;
}

SlurmSettings read_slurm_conf(const fs::path& file) {
  SlurmSettings settings;
  for (const ConfLine& line : read_conf_lines(file)) {
    for (const auto& [key, value] : line) settings[key].push_back(value);
  }
  return settings;
}

std::map<std::string, fs::path> keys_in_includes(const fs::path& file, const std::string& cluster_name) {
  std::map<std::string, fs::path> files;
  note_files_of_keys(file, file.parent_path(), cluster_name, 0, files);
  std::erase_if(files, [&](const auto& entry) { return entry.second == file; });
  return files;
}

std::string setting(const SlurmSettings& settings, const std::string& key) {
  const auto found = settings.find(lower(key));
  return found == settings.end() || found->second.empty() ? "" : found->second.back();
}

bool sets_entire_step_in_ns(const fs::path& job_container_conf) {
  const auto is_true = [](const std::string& value) {
    return std::ranges::count(split("true yes up 1", " "), lower(value)) > 0;
  };
  try {
    return std::ranges::any_of(read_slurm_conf(job_container_conf)["entirestepinns"], is_true);
  } catch (const std::system_error&) {
    return false;
  }
}

std::vector<StackEntry> read_plugstack(const fs::path& file, const std::string& plugin_dirs) {
  std::vector<StackEntry> stack;
  if (fs::exists(file)) read_stack(file, plugin_dirs, 0, 0, stack);
  return stack;
}

// Up to 21.08 each line begins with "srun:", and the versions of PMIx have a line of their own from 22.05.
std::vector<std::string> parse_mpi_list(std::string_view text) {
  std::vector<std::string> plugins;
  for (const std::string& line : split(text, "\n")) {
    if (line.ends_with("...") || line.find("error:") != std::string::npos) continue;
    for (const std::string& name : split(line.substr(line.rfind(':') + 1), ", ")) plugins.push_back(name);
  }
  return plugins;
}

std::vector<fs::path> files_matching(const fs::path& pattern) {
  glob_t matches{};
  std::vector<fs::path> files;
  if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
    const std::span names(matches.gl_pathv, matches.gl_pathc);
    files.assign(names.begin(), names.end());
  }
  globfree(&matches);
  return files;
}

}  // namespace sanity::doctor
