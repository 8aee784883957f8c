// `doctor --prove`: one short job, and what its records and its output show to have run.
#pragma once

#include <map>

#include "core/model/record.hpp"
#include "tools/doctor/diagnostic.hpp"

namespace sanity::doctor {

// What is empty is chosen.
struct ProofOptions {
  std::string partition;
  std::string account;
  std::string qos;
  std::string reservation;
  std::string node;
  std::string user;
  std::string folder;  // for the job's output
  Lines sbatch_options;
  std::chrono::seconds wait = std::chrono::minutes(2);  // for a node
};

enum class ProofEnd : std::uint8_t { refused, not_started, removed, not_ended, interrupted, ended };

// The job's script prints this, and after it a word for each sign of the plugin that it finds.
constexpr const char* script_mark = "sanity-check-doctor:";
constexpr const char* request_sign = "request";
constexpr const char* plugin_sign = "plugin";

struct ProofFacts {
  ProofEnd end = ProofEnd::refused;
  std::string complaint;  // of Slurm's commands
  bool sbatch_has_option = false;
  std::uint32_t job = 0;
  std::string user;
  std::string placement;  // the options that were chosen
  std::string node;
  std::string state;
  std::string state_reason;
  std::int64_t start_time = 0;
  std::chrono::seconds waited{};
  fs::path output_file;
  std::string output;
  std::optional<std::vector<Record>> records;  // nothing if they could not be reached
  bool undelivered = false;                    // the node has records that shared_dir has not got
};

// Whether the checks kept the job's script from starting.
inline bool was_stopped(const std::vector<Record>& records) {
  return std::ranges::any_of(records, [](const Record& record) { return record.action != JobAction::ran; });
}

// Tells of its progress on the standard error. The job is cancelled unless it has ended. Throws InputError.
ProofFacts run_proof_job(const Config& config, const ProofOptions& options);

enum class Shown : std::uint8_t { unknown, ran, missing };
SANITY_NAMES(Shown, "unknown", "ran", "missing")

struct Proof {
  Shown plugin = Shown::unknown;
  Shown prolog = Shown::unknown;
  Shown gate = Shown::unknown;
  Shown epilog = Shown::unknown;
  Diagnostics diagnostics;

  bool is_whole() const { return std::ranges::count(std::array{plugin, prolog, gate, epilog}, Shown::ran) == 4; }
};

Proof judge_proof(const ProofFacts& facts);

}  // namespace sanity::doctor
