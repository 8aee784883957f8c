// What a check's descriptor holds, and looking up checks, presets, parameters and drills.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <optional>

#include "base/names.hpp"

namespace sanity::inline core {

enum class CheckKind : std::uint8_t { passive, compute, communication, model, endurance };
SANITY_NAMES(CheckKind, "passive", "compute", "communication", "model", "endurance")

// Where a check runs, and how root repeats it. All but the first run in the gate, on all of the job's nodes at once.
enum class Scope : std::uint8_t {
  node,              // in the prolog
  pairs,             // root repeats it in pairs of nodes
  singly,            // root repeats it on each node by itself
  singly_and_pairs,  // the one, and then the other
  owner,             // root never runs it, so it drains nothing
};

// The figure below which a device is slow whatever its peers do. All but the first two depend on its model or link.
enum class FloorKind : std::uint8_t { none, fixed, gemm, memory, pcie_link, nvswitch };

// How a device's figure is judged. A collective's is judged among pairs of nodes instead, by judge/network.hpp.
struct SpeedRule {
  FloorKind floor = FloorKind::none;
  double floor_scale = 1;
  double tolerance = 0;             // the fraction below its peers that is healthy at any site
  std::optional<double> over_site;  // if set, so is the site's tolerance and this much more
  bool drains = true;               // otherwise a low figure only warns
};

// The figure that a check is judged by; more is better. It cannot be declared without its rule.
struct Figure {
  Figure() = default;
  Figure(std::string_view name, std::string_view in, SpeedRule rule) : key(name), unit(in), speed(rule) {}

  std::string_view key;  // empty if the check has none
  std::string_view unit;
  SpeedRule speed;
};

// A value that --sanity-check-set may change.
struct Parameter {
  std::string name;  // CHECK.KEY
  bool is_size;
  std::int64_t min;
  std::int64_t max;
  std::string_view description;
};

// Each of these holds the checks of those before it.
enum class PresetLevel : std::uint8_t { passive, usual, quick, full, none };

struct Check {
  std::string_view name;
  std::string_view description;
  CheckKind kind = CheckKind::compute;
  Scope scope = Scope::node;
  PresetLevel preset = PresetLevel::none;
  std::string_view worker = "worker-";  // its program; where this ends in '-', the kind of device follows
  Figure figure;
  std::vector<Parameter> parameters;
  std::vector<std::string_view> drills;
  // Bounds on the host's memory that its worker takes and the kernel cannot reclaim. gate_memory.py measures it.
  int mebibytes_for_each_gpu = 384;
  int mebibytes_on_cpu = 64;
  bool needs_device = true;       // otherwise the CPU's worker serves where the job's GPUs are not known
  bool reads_driver = false;      // its faults are the driver's own word, with no threshold of ours behind them
  bool remembers_events = false;  // only state_dir knows which of them an administrator has dealt with
  bool seeded = false;            // it draws fresh data for each run, and has the parameter CHECK.seed
};

struct Preset {
  std::string_view name;
  std::vector<std::string> checks;
};

std::span<const Check> checks();
const std::vector<Preset>& presets();
const std::vector<Parameter>& parameters();
const std::vector<std::string_view>& drills();

// Null for a name that is not exactly a check's, as in what another release has stored.
const Check* look_up_check(std::string_view name);
// These take a name as people type it, and throw InputError for an unknown one.
const Check& find_check(std::string_view name);
std::string_view find_drill(std::string_view name);
// Whether the check runs in the gate.
bool is_joint(std::string_view check);
// The checks that a list of checks and presets stands for, once each, in the order in which they run.
std::vector<std::string> expand_checks(const std::vector<std::string>& typed);

// For `sanity-check list` and --sanity-check=help.
std::string describe_catalogue();

}  // namespace sanity::inline core
