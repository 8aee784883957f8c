#include <algorithm>
#include <system_error>

#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "core/config/hostlist.hpp"
#include "core/config/slurm_conf.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "slurm/client.hpp"
#include "tools/doctor/slurm_files.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity::doctor {
namespace {

bool names_this_host(const SlurmSettings& settings) {
  const std::string host = probes::own_node_name();
  const auto has_it = [&](const std::string& hostlist) {
    try {
      return std::ranges::count(expand_hostlist(hostlist), host) > 0;
    } catch (const InputError&) {
      return false;
    }
  };
  return std::ranges::any_of(Lines{"nodename", "nodehostname"}, [&](const std::string& key) {
    return settings.contains(key) && std::ranges::any_of(settings.at(key), has_it);
  });
}

void survey_controller(const HostFacts& host, const slurm::Commands& commands, SlurmFacts& slurm) {
  try {
    slurm.running = {parse_shown_config(commands.call("scontrol", {"show", "config"}))};
    slurm.nodes = slurm::Client(host.config).all_node_states();
  } catch (const slurm::Error& error) {
    slurm.controller_error = error.what();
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

int SlurmFacts::release() const {
  const auto parts = split(version, ".");
  return parts.size() < 2 ? 0 : static_cast<int>(slurm::number(parts[0]) * 100 + slurm::number(parts[1]));
}

SlurmConf with_hooks(const SlurmSettings& settings, const SlurmFacts& slurm, const HostFacts& host) {
  SlurmConf conf{settings};
  for (const auto& [key, ours] : {std::pair<std::string, std::string>("prolog", "prolog"),
                                  {"epilog", "epilog"},
                                  {"healthcheckprogram", "sweep"}}) {
    if (!settings.contains(key)) continue;
    Lines& values = conf.settings[key];
    if (ours == "sweep" || slurm.release() < slurm_with_several_prologs) values = {setting(settings, key)};
    std::erase(values, "");
    std::vector<fs::path> names;
    // A configless Slurm hands out those that have no folder, and keeps them beside slurm.conf.
    for (const std::string& value : values) names.push_back(slurm.conf_file.parent_path() / value);
    conf.hooks[key] = trace_hook(names, host.program(ours));
  }
  return conf;
}

SlurmFacts survey_slurm(const HostFacts& host, bool ask_controller) {
  SlurmFacts slurm{.conf_file = fs::absolute(find_slurm_conf()), .host_is_node = !variable("SLURMD_NODENAME").empty()};
  const slurm::Commands commands(host.config.slurm_bin_dir, {});
  try {
    slurm.written = {read_slurm_conf(slurm.conf_file)};
    slurm.included_in = keys_in_includes(slurm.conf_file, setting(slurm.written->settings, "ClusterName"));
    slurm.host_is_node = slurm.host_is_node || names_this_host(slurm.written->settings);
  } catch (const std::system_error&) {
    slurm.written.reset();
  }
  if (ask_controller) survey_controller(host, commands, slurm);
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
  for (auto* conf : {&slurm.written, &slurm.running}) {
    if (*conf) *conf = with_hooks((*conf)->settings, slurm, host);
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
