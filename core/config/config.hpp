// The site's configuration, as etc/sanity-check.conf describes it. A new key goes there too.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/catalogue/gpu_models.hpp"
#include "core/config/operations.hpp"
#include "core/config/remedies.hpp"
#include "core/config/request.hpp"
#include "core/model/drill.hpp"
#include "core/model/site.hpp"
#include "core/protocol/plugin.hpp"

namespace sanity::inline core {

enum class Mode : std::uint8_t { enforce, observe };
SANITY_NAMES(Mode, "enforce", "observe")
enum class OnInconclusive : std::uint8_t { run, fail };
SANITY_NAMES(OnInconclusive, "run", "fail")
// `run` is the command of that name. `daemon` is a look that sanity-checkd takes by itself, and `postmortem` is root's
// search for the cause of a job's failure.
enum class Stage : std::uint8_t { prolog, gate, confirm, epilog, sweep, retest, run, daemon, postmortem };
SANITY_NAMES(Stage, "prolog", "gate", "confirm", "epilog", "sweep", "retest", "run", "daemon", "postmortem")

// Whether root's one record of the stage speaks for all of a job's nodes.
constexpr bool spans_job(Stage stage) {
  return stage == Stage::confirm || stage == Stage::postmortem;
}

// Whether it looks at a node that a job has been using, for what has changed since the prolog.
constexpr bool follows_job_start(Stage stage) {
  return stage == Stage::epilog || stage == Stage::daemon || stage == Stage::postmortem;
}

// The most that a job may ask for.
struct Allowance {
  std::optional<std::vector<std::string>> checks;  // unset for all
  int max_restarts = max_restarts_limit;
  std::chrono::seconds timeout = std::chrono::days(365);
  Settings settings;
  int spares = max_spares_limit;
};

struct Policy {
  Mode mode = Mode::enforce;
  std::vector<std::string> default_checks;  // presets are expanded
  std::vector<std::string> required_checks;
  std::vector<std::string> observe_checks;
  OnFail on_fail = OnFail::requeue;
  OnInconclusive on_inconclusive = OnInconclusive::run;
  int max_restarts = 10;
  std::chrono::seconds timeout = std::chrono::minutes(60);
  std::chrono::seconds reuse_pass_for{};
  bool requeue_to_head = true;
  std::chrono::seconds hold_nodes_for = std::chrono::minutes(10);
  bool requeue_after_fault = false;
  bool drain_if_not_ready = false;
  Watch watch = Watch::off;
  std::chrono::seconds stall = std::chrono::minutes(5);
  Allowance allowance;
};

struct Partition {
  std::string name;
  Policy policy;  // the site's, with the partition's own keys laid over it
};

struct Brake {
  int max_nodes = 16;
  std::chrono::seconds window = std::chrono::minutes(10);
  double max_percent = 10;
};

// Room for a prolog's or an epilog's calls to Slurm. It ends itself after that, before Slurm would drain the node.
constexpr std::chrono::seconds enforcing_time{240};

struct Limits {
  std::chrono::seconds prolog_budget{120};
  std::chrono::seconds hang_timeout{30};
  std::chrono::seconds passive_hang_timeout{8};
  std::chrono::seconds collective_hang_timeout{45};
  std::chrono::seconds pair_hang_timeout{15};
  std::chrono::seconds boot_grace{600};  // for so long after boot, the hardware may still be coming up
  std::chrono::seconds boot_wait{60};
  std::chrono::seconds controller_wait{60};
};

// The least bus bandwidth of a collective. Zero matches any size, or any number of ranks.
struct NetworkFloor {
  std::string check;
  double gb_per_s = 0;
  std::int64_t bytes = 0;
  int ranks = 0;
};

struct Thresholds {
  std::vector<Floor> gemm_floors;
  double gpu_tolerance_percent = 8;   // so that a loss of 10% against a GPU's own past always drains
  double cpu_tolerance_percent = 60;  // a core shares its caches and its sibling thread with other jobs
  std::vector<NetworkFloor> network_floors;
  double network_tolerance_percent = 20;
  // A node group's own: these, with the group's keys laid over them.
  std::map<std::string, std::shared_ptr<const Thresholds>> by_node;

  const Thresholds& of(const std::string& node) const {
    const auto own = by_node.find(node);
    return own == by_node.end() ? *this : *own->second;
  }
};

struct NodeGroup {
  std::vector<std::string> nodes;
  Site site;  // the whole site's, with the group's own keys laid over it
};

struct PlannedDrill {
  Drill drill;
  std::vector<std::string> nodes;  // empty for every node
  std::optional<Stage> stage;      // unset for every stage
};

struct CertifySettings {
  fs::path rack_map;
  fs::path inlet_sensor;  // a file of each node, in thousandths of a degree as hwmon has it
};

struct Config {
  fs::path file;  // empty if there is none, and then the checks only observe
  fs::path state_dir = "/var/lib/sanity-check";
  std::string state_dir_trouble;     // if there is any with the site's, `state_dir` is an empty folder in its place
  fs::path run_dir = core::run_dir;  // no key sets it
  fs::path shared_dir;
  std::chrono::seconds keep_reports = std::chrono::days(30);
  fs::path slurm_bin_dir = SANITY_SLURM_BIN_DIR;
  fs::path turn_lock;
  int gpus_per_device = 1;
  std::string mpi_plugin = "pmix";
  std::string interface;
  std::vector<std::string> rails;
  fs::path sysroot = "/";
  Site site;
  std::vector<NodeGroup> node_groups;
  std::vector<std::string> environment;  // NAME=VALUE, for the workers
  Policy policy;
  std::vector<Partition> partitions;
  Brake brake;
  Limits limits;
  Thresholds thresholds;
  std::vector<PlannedDrill> drills;
  HistorySettings history;
  NotifySettings notify;
  SweepSettings sweep;
  RemedySettings remedies;
  DaemonSettings daemon;
  CertifySettings certify;
  bool load_swings = true;  // in a burn
};

// $SLURM_CONF, or where Slurm looks without it.
fs::path slurm_conf_path();

// Reads the file and then FILE.d/*.conf. Throws InputError, naming the file, line and key.
Config load_config(const fs::path& file);
// Writes what load_config would read, with included files taken in. Throws InputError or std::system_error.
void copy_config(const fs::path& file, const fs::path& copy);
// The sanity-check.conf beside slurm.conf, or the defaults in observe mode if there is none.
Config load_site_config();

// That of the first group that has the node.
const Site& site_of(const Config& config, const std::string& node);
std::vector<Drill> drills_for(const Config& config, const std::string& node, Stage stage);

}  // namespace sanity::inline core
