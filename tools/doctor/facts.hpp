// What doctor sees of an installation, before any of it is judged.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/policy/brake.hpp"
#include "tools/doctor/hook_trace.hpp"

namespace sanity::doctor {

// By key in lower case. Only hooks have several values.
using SlurmSettings = std::map<std::string, std::vector<std::string>>;

// As YYMM. The first releases that have these.
constexpr int slurm_with_nondrained_idle = 2302;
constexpr int slurm_with_several_prologs = 2405;
constexpr int slurm_with_start_only = 2511;
constexpr int slurm_with_reboot_only = 2605;

struct SlurmConf {
  SlurmSettings settings;
  std::map<std::string, HookTrace> hooks;  // by key in lower case
};

struct StackEntry {
  fs::path file;  // plugstack.conf, or one that it includes
  bool required = false;
  fs::path plugin;   // behind any links, if it exists
  int line = 0;      // in that file
  int top_line = 0;  // in plugstack.conf: its own, or that of the include which leads to it
};

struct Plugin {
  std::string load_error;
  int release = 0;  // of the Slurm that it was built for, as YYMM; 0 if unknown
};

struct SlurmFacts {
  fs::path conf_file;
  std::optional<SlurmConf> running;             // the controller's
  std::optional<SlurmConf> written;             // the file's
  std::map<std::string, fs::path> included_in;  // by key in lower case: the included file that has its last setting
  bool host_is_node = false;
  std::string controller_error;
  std::string version;
  fs::path stack_file;
  std::vector<StackEntry> stack;
  std::string stack_error;
  std::optional<std::vector<std::string>> mpi_plugins;
  std::string srun_error;
  bool entire_step_in_namespace = false;  // job_container.conf has EntireStepInNS for some node
  std::optional<NodeStates> nodes;

  // As YYMM; 0 if it is not known.
  int release() const;
};

struct Inode {
  fs::path path;
  bool root_owns = true;  // or Slurm's own user
  bool root_group = true;
  unsigned mode = 0755;
};

enum class Purpose : std::uint8_t { program, node_program, settings, secret, site_command, state, shared };

struct PathFacts {
  Purpose purpose = Purpose::program;
  fs::path path;
  std::vector<Inode> chain;  // the path behind any links, and then each folder above it; empty if it is absent
  std::string error;         // other than absence
  bool on_network = false;
  bool refuses_root = false;
};

// The line of sanity-check.conf, or of a drop-in, that has the value which counts.
struct SettingLine {
  fs::path file;
  int line = 0;
  std::string before;  // the line up to the value's first quote
  std::string after;   // and from its last
};

struct BrakeFacts {
  BrakeSwitch setting;
  std::vector<LoggedDrain> drains;
  bool damaged = false;  // the switch's file says neither on nor off
  std::time_t now = 0;
};

struct HostFacts {
  fs::path prefix;
  bool runs_jobs = false;  // known to be a compute node
  bool has_gpu = false;
  bool has_mpi = true;       // the bridge to it
  bool daemon_runs = false;  // as far as this user can tell
  Config config;             // the defaults if it cannot be read
  std::string config_error;
  bool config_was_named = false;                     // with --config
  std::map<std::string, SettingLine> setting_lines;  // of those that a cure may change, as "policy.mode"
  BrakeFacts brake;
  Plugin plugin;
  std::vector<PathFacts> paths;
  std::map<std::string, std::vector<std::string>> missing_libraries;  // for each installed program

  fs::path plugin_file() const { return prefix / "lib/slurm/sanity-check.so"; }
  fs::path program(const std::string& name) const { return prefix / "libexec/sanity-check" / name; }
};

}  // namespace sanity::doctor
