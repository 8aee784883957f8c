// What doctor sees of an installation, before any of it is judged.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"

namespace sanity::doctor {

// By key in lower case. Only hooks have several values.
using SlurmSettings = std::map<std::string, std::vector<std::string>>;

struct HookProgram {
  fs::path named;           // by slurm.conf, or matched by its pattern
  fs::path target;          // behind any links; empty if there is no such file
  bool calls_ours = false;  // a script of the site's that names our program
};

struct SlurmConf {
  SlurmSettings settings;
  std::map<std::string, std::vector<HookProgram>> hooks;  // by key in lower case
};

struct StackEntry {
  fs::path file;  // plugstack.conf, or one that it includes
  bool required = false;
  fs::path plugin;  // behind any links, if it exists
};

struct Plugin {
  std::string load_error;
  std::string release;  // of the Slurm that it was built for, as YY.MM; empty if unknown
};

struct SlurmFacts {
  fs::path conf_file;
  std::optional<SlurmConf> running;  // the controller's
  std::optional<SlurmConf> written;  // the file's
  std::string controller_error;
  std::string version;
  fs::path stack_file;
  std::vector<StackEntry> stack;
  std::string stack_error;
  std::optional<std::vector<std::string>> mpi_plugins;
  std::string srun_error;
  bool entire_step_in_namespace = false;  // job_container.conf has EntireStepInNS for some node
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

struct HostFacts {
  fs::path prefix;
  bool runs_jobs = false;  // known to be a compute node
  bool has_gpu = false;
  bool daemon_runs = false;  // as far as this user can tell
  Config config;             // the defaults if it cannot be read
  std::string config_error;
  Plugin plugin;
  std::vector<PathFacts> paths;
  std::map<std::string, std::vector<std::string>> missing_libraries;  // for each installed program

  fs::path plugin_file() const { return prefix / "lib/slurm/sanity-check.so"; }
  fs::path program(const std::string& name) const { return prefix / "libexec/sanity-check" / name; }
};

}  // namespace sanity::doctor
