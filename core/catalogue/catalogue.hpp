#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/names.hpp"

namespace sanity::inline core {

enum class CheckKind : std::uint8_t { passive, compute, communication, model, endurance };

constexpr auto names(CheckKind /*tag*/) {
  return std::to_array<std::string_view>({"passive", "compute", "communication", "model", "endurance"});
}

// Where a check runs, and how root repeats it. All but the first run in the gate, on all of the job's nodes at once.
enum class Scope : std::uint8_t {
  node,              // in the prolog
  pairs,             // root repeats it in pairs of nodes
  singly,            // root repeats it on each node by itself
  singly_and_pairs,  // the one, and then the other
  owner,             // root never runs it, so it drains nothing
};

struct Check {
  std::string_view name;
  CheckKind kind;
  Scope scope;
  std::string_view worker;  // its program; where this ends in '-', the kind of device follows
  std::string_view figure;  // the key of the figure that is judged, if one is; more is better
  std::string_view unit;
  std::string_view description;
};

struct Preset {
  std::string_view name;
  std::vector<std::string> checks;
};

// A value that --sanity-check-set may change.
struct Parameter {
  std::string_view name;  // CHECK.KEY
  bool is_size;
  std::int64_t min;
  std::int64_t max;
  std::string_view description;
};

std::span<const Check> checks();
const std::vector<Preset>& presets();
std::span<const Parameter> parameters();

// Throws InputError for an unknown name.
const Check& find_check(std::string_view name);
// Whether the check runs in the gate.
bool is_joint(std::string_view check);
// The checks that a list of checks and presets stands for, once each, in the order in which they run.
std::vector<std::string> expand_checks(const std::vector<std::string>& typed);

// For `sanity-check list` and --sanity-check=help.
std::string describe_catalogue();

}  // namespace sanity::inline core
