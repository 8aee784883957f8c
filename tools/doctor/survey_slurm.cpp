#include <algorithm>
#include <system_error>

#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "core/config/slurm_conf.hpp"
#include "slurm/commands.hpp"
#include "tools/doctor/slurm_files.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity::doctor {
namespace {

bool is_script_that_calls(const fs::path& file, const fs::path& program) {
  try {
    if (fs::file_size(file) > 1 << 20) return false;
    return std::ranges::any_of(split(read_file(file), "\n"),
                               [&](const std::string& line) { return line.find(program.string()) < line.find('#'); });
  } catch (const std::system_error&) {
    return false;
  }
}

void survey_plugstack(SlurmFacts& slurm, const SlurmSettings& settings) {
  const std::string named = setting(settings, "PlugStackConfig");
  slurm.stack_file = slurm.conf_file.parent_path() / (named.empty() ? "plugstack.conf" : named);
  try {
    slurm.stack = read_plugstack(slurm.stack_file, setting(settings, "PluginDir"));
  } catch (const std::system_error& error) {
    slurm.stack_error = error.code().message();
  }
}

}  // namespace

SlurmConf with_hooks(const SlurmSettings& settings, const HostFacts& host) {
  SlurmConf conf{settings};
  for (const auto& [key, ours] :
       {std::pair("prolog", "prolog"), {"epilog", "epilog"}, {"healthcheckprogram", "sweep"}}) {
    if (!settings.contains(key)) continue;
    for (const std::string& pattern : settings.at(key)) {
      auto files = files_matching(pattern);
      if (files.empty() && pattern.find_first_of("*?[") == std::string::npos) files.emplace_back(pattern);
      for (const fs::path& file : files) {
        std::error_code absent;
        conf.hooks[key].push_back({file, fs::canonical(file, absent), is_script_that_calls(file, host.program(ours))});
      }
    }
  }
  return conf;
}

SlurmFacts survey_slurm(const HostFacts& host, bool ask_controller) {
  SlurmFacts slurm{.conf_file = find_slurm_conf()};
  const slurm::Commands commands(host.config.slurm_bin_dir, {});
  try {
    slurm.written = with_hooks(read_slurm_conf(slurm.conf_file), host);
  } catch (const std::system_error&) {
    slurm.written.reset();
  }
  try {
    if (ask_controller)
      slurm.running = with_hooks(parse_shown_config(commands.call("scontrol", {"show", "config"})), host);
  } catch (const slurm::Error& error) {
    slurm.controller_error = error.what();
  }
  if (!slurm.running && !slurm.written) return slurm;

  // Slurm's commands read plugstack.conf afresh, by the file's settings; only the controller knows the defaults.
  SlurmSettings settings = slurm.written ? slurm.written->settings : SlurmSettings();
  if (slurm.running) settings.insert(slurm.running->settings.begin(), slurm.running->settings.end());
  survey_plugstack(slurm, settings);
  slurm.entire_step_in_namespace = sets_entire_step_in_ns(slurm.conf_file.parent_path() / "job_container.conf");

  slurm.version = setting(settings, "SLURM_VERSION");
  if (slurm.version.empty()) {
    Subprocess reply(commands.launch("sinfo", {"--version"}), 20s);
    reply.finish();
    if (const auto words = split(reply.output(), " \n"); reply.status() == 0 && !words.empty())
      slurm.version = words.back();
  }
  Subprocess reply(commands.launch("srun", {"--mpi=list"}), 20s);
  reply.finish();
  if (reply.status() == 0) {
    slurm.mpi_plugins = parse_mpi_list(reply.output());
  } else {
    slurm.srun_error = reply.output().empty() ? "no answer" : printable(join(split(reply.output(), "\n"), "; "), 400);
  }
  return slurm;
}

}  // namespace sanity::doctor
