#include <dlfcn.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "base/json.hpp"
#include "base/subprocess.hpp"
#include "base/system_files.hpp"
#include "base/text.hpp"
#include "store/brake_switch.hpp"
#include "store/daemon_lock.hpp"
#include "store/drain_log.hpp"
#include "store/folders.hpp"
#include "tools/doctor/libraries.hpp"
#include "tools/doctor/slurm_files.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity::doctor {
namespace {

constexpr auto patience = 10s;

// Those that every build installs for compute nodes.
constexpr auto node_programs =
    std::to_array<const char*>({"prolog", "epilog", "sweep", "history-writer", "notify", "worker-node"});

PathFacts look_at(const fs::path& named) {
  std::error_code error;
  const fs::path real = fs::canonical(named, error);
  if (error) return {.error = error == std::errc::no_such_file_or_directory ? "" : error.message()};
  constexpr auto network_types = std::to_array<long>({NFS_SUPER_MAGIC, 0x0bd00bd0 /* Lustre */, 0x47504653 /* GPFS */});
  struct statfs system{};
  PathFacts facts{
      .on_network = statfs(real.c_str(), &system) == 0 && std::ranges::count(network_types, system.f_type) > 0,
      .refuses_root = geteuid() == 0 && access(real.c_str(), W_OK) != 0};
  struct stat inode{};
  for (fs::path path = real; path != path.root_path() && stat(path.c_str(), &inode) == 0; path = path.parent_path())
    facts.chain.push_back({path, store::is_root_or_slurm(inode.st_uid), inode.st_gid == 0, inode.st_mode & 07777});
  return facts;
}

void survey_programs(HostFacts& host) {
  std::map<fs::path, Purpose> programs = {{host.prefix / "bin/sanity-check", Purpose::program},
                                          {host.plugin_file(), Purpose::settings},
                                          {host.program("stage"), Purpose::program}};
  for (const char* name : node_programs) programs.emplace(host.program(name), Purpose::node_program);
  if (SANITY_HAS_CPU != 0) {
    for (const char* name : {"worker-cpu", "collective-cpu"})
      programs.emplace(host.program(name), Purpose::node_program);
  }
  for (const fs::path& file : files_matching(host.program("*"))) {
    programs.emplace(file, Purpose::node_program);
    host.missing_libraries[file.filename()] = libraries_missing_for(file, host.config);
  }
  for (const auto& [file, purpose] : programs) host.paths.push_back(survey_path(purpose, file));
}

void survey_configured_paths(HostFacts& host) {
  const Config& config = host.config;
  const auto add = [&](Purpose purpose, const fs::path& path) {
    if (!path.empty()) host.paths.push_back(survey_path(purpose, path));
  };
  add(Purpose::settings, config.file);
  if (!config.file.empty()) {
    for (const fs::path& file : files_matching(config.file.string() + ".d/*.conf")) add(Purpose::settings, file);
  }
  add(Purpose::state, config.state_dir);
  add(Purpose::shared, config.shared_dir);
  for (const Webhook& webhook : config.notify.webhooks) add(Purpose::secret, webhook.url_file);
  for (const auto* command : {&config.notify.command, &config.notify.on_drain}) {
    if (!command->empty()) add(Purpose::site_command, command->front());
  }
}

// As the nodes see it: the switch in shared_dir, or else this node's copy.
BrakeFacts read_brake(const Config& config) {
  BrakeFacts brake;
  std::optional<BrakeSwitch> setting;
  try {
    brake.drains = store::DrainLog(config.shared_dir).read();
    setting = store::read_brake_switch(config.shared_dir);
  } catch (const std::system_error& error) {
    brake.damaged = error.code() == std::errc::bad_message;
  }
  brake.setting =
      setting ? *setting : store::decode_brake_switch(first_line(config.state_dir / "brake")).value_or(BrakeSwitch());
  return brake;
}

// A shared_dir that hangs is reported with the other paths.
BrakeFacts survey_brake(const Config& config) {
  const auto as_text = [&] {
    const BrakeFacts brake = read_brake(config);
    Json drains = Json::array();
    for (const LoggedDrain& drain : brake.drains) drains.push_back({drain.time, drain.node});
    return dump({brake.setting.on, brake.setting.released_at, brake.damaged, drains});
  };
  BrakeFacts brake{.now = std::time(nullptr)};
  const auto answer = config.shared_dir.empty() ? std::nullopt : ask_detached(as_text, 3s);
  if (!answer) return brake;
  const Json json = Json::parse(*answer);
  brake.setting = {json[0], json[1]};
  brake.damaged = json[2];
  for (const Json& drain : json[3]) brake.drains.push_back({drain[0], drain[1]});
  return brake;
}

void survey_setting_lines(HostFacts& host) {
  for (const auto& [group, key] :
       {std::pair<std::string, std::string>("policy", "mode"), {"limits", "prolog_budget"}, {"", "shared_dir"}}) {
    if (const auto line = find_setting_line(host.config.file, group, key))
      host.setting_lines[group.empty() ? key : fmt::format("{}.{}", group, key)] = *line;
  }
}

}  // namespace

SANITY_JSON_FIELDS(Inode, path, root_owns, root_group, mode)
SANITY_JSON_FIELDS(PathFacts, chain, error, on_network, refuses_root)

PathFacts survey_path(Purpose purpose, const fs::path& path) {
  PathFacts facts{purpose, path, {}, fmt::format("no answer in {} s", patience.count())};
  if (const auto answer = ask_detached([&] { return dump(look_at(path)); }, patience))
    Json::parse(*answer).get_to(facts);
  return facts;
}

Plugin survey_plugin(const fs::path& file) {
  const auto load = [&]() -> std::string {
    // Lazily, as Slurm does, whose own functions are not in this program.
    void* plugin = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!plugin) return dlerror();
    const auto* version = static_cast<const unsigned*>(dlsym(plugin, "plugin_version"));
    return version ? fmt::format("={}{:02}", *version >> 16, (*version >> 8) & 0xff) : "it is no plugin of Slurm's";
  };
  const std::string answer = ask_detached(load, patience).value_or("it crashed or hung");
  if (answer.starts_with('=')) return {.release = std::stoi(answer.substr(1))};
  // One that was linked with -z now can be loaded by Slurm alone.
  for (const char* slurms : {"undefined symbol: slurm_", "undefined symbol: spank_"}) {
    if (answer.find(slurms) != std::string::npos) return {};
  }
  return {.load_error = printable(answer, 300)};
}

HostFacts survey_host(const std::string& config_file) {
  HostFacts host{.prefix = own_program("stage").parent_path().parent_path().parent_path()};
  try {
    host.config = config_file.empty() ? load_site_config() : load_config(config_file);
  } catch (const InputError& error) {
    host.config_error = error.what();
  }
  std::error_code absent;
  host.has_gpu = fs::exists(host.config.sysroot / "dev/nvidiactl", absent);
  host.runs_jobs = host.has_gpu || !variable("SLURMD_NODENAME").empty();
  host.has_mpi = fs::exists(mpi_bridge(), absent);
  host.daemon_runs = store::daemon_runs(host.config.run_dir);
  host.plugin = survey_plugin(host.plugin_file());
  survey_programs(host);
  if (!host.config_error.empty()) return host;
  host.config_was_named = !config_file.empty();
  survey_configured_paths(host);
  if (!host.config.file.empty()) survey_setting_lines(host);
  host.brake = survey_brake(host.config);
  return host;
}

}  // namespace sanity::doctor
