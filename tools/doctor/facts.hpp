#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.hpp"

// What doctor sees of an installation, before any of it is judged.
namespace sanity::doctor {

// By key in lower case. Only hooks have several values.
using SlurmSettings = std::map<std::string, std::vector<std::string>>;

struct HookProgram {
  std::filesystem::path named;   // by slurm.conf, or matched by its pattern
  std::filesystem::path target;  // behind any links; empty if there is no such file
  bool calls_ours = false;       // a script of the site's that names our program
};

struct SlurmConf {
  SlurmSettings settings;
  std::map<std::string, std::vector<HookProgram>> hooks;  // by key in lower case
};

struct StackEntry {
  std::filesystem::path file;  // plugstack.conf, or one that it includes
  bool required = false;
  std::filesystem::path plugin;  // behind any links, if it exists
};

struct Plugin {
  std::string load_error;
  std::string release;  // of the Slurm that it was built for, as YY.MM; empty if unknown
};

struct SlurmFacts {
  std::filesystem::path conf_file;
  std::optional<SlurmConf> running;  // the controller's
  std::optional<SlurmConf> written;  // the file's
  std::string controller_error;
  std::string version;
  std::filesystem::path stack_file;
  std::vector<StackEntry> stack;
  std::string stack_error;
  std::optional<std::vector<std::string>> mpi_plugins;
  std::string srun_error;
  bool entire_step_in_namespace = false;  // job_container.conf has EntireStepInNS for some node
};

struct Inode {
  std::filesystem::path path;
  bool root_owns = true;  // or Slurm's own user
  bool root_group = true;
  unsigned mode = 0755;
};

enum class Purpose : std::uint8_t { program, node_program, settings, secret, site_command, state, shared };

struct PathFacts {
  Purpose purpose = Purpose::program;
  std::filesystem::path path;
  std::vector<Inode> chain;  // the path behind any links, and then each folder above it; empty if it is absent
  std::string error;         // other than absence
  bool on_network = false;
  bool refuses_root = false;
};

struct HostFacts {
  std::filesystem::path prefix;
  bool runs_jobs = false;  // known to be a compute node
  bool has_gpu = false;
  Config config;  // the defaults if it cannot be read
  std::string config_error;
  Plugin plugin;
  std::vector<PathFacts> paths;
  std::map<std::string, std::vector<std::string>> missing_libraries;  // for each installed program

  std::filesystem::path plugin_file() const { return prefix / "lib/slurm/sanity-check.so"; }
  std::filesystem::path program(const std::string& name) const { return prefix / "libexec/sanity-check" / name; }
};

}  // namespace sanity::doctor
