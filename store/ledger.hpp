// What the checks have cost a node's jobs, by the day, and the tries that met bad hardware. Job records say the same,
// but are too many to read for a year, and are not kept so long.
// A node adds to one page in state_dir, and publishes it under a name of its own. One that loses its state_dir begins
// another page, and so overwrites nothing.
#pragma once

#include <optional>

#include "core/model/record.hpp"

namespace sanity::store {

struct HeldTime {
  std::int64_t node_ms = 0;
  std::int64_t gpu_ms = 0;

  bool operator==(const HeldTime&) const = default;
};

struct LedgerDay {
  std::int64_t first = 0;  // the start of its first stage
  std::int64_t last = 0;   // and of its last
  HeldTime before;         // prologs, gates and confirmations
  HeldTime postmortems;
  HeldTime epilogs;
};

// A try that was kept off a bad node, or that bad hardware ended.
struct StruckTry {
  std::uint32_t job = 0;
  int restart = 0;
  std::int64_t began = 0;
  std::int64_t time = 0;
  bool script_ran = false;
  JobAction action = JobAction::ran;  // `ran` before the script means that it went on with a spare
  bool drill = false;
  bool not_ready = false;  // the hardware may be sound
  std::int64_t nodes = 0;
  std::int64_t gpus = 0;
};

struct LedgerPage {
  std::vector<LedgerDay> days;
  std::vector<StruckTry> tries;
};

// What a record does not say of its job.
struct JobExtent {
  std::int64_t began = 0;
  std::int64_t nodes = 1;
  std::int64_t gpus_per_node = 0;
};

// Nothing if the record tells of no such try.
std::optional<StruckTry> struck_try_in(const Record& record, const JobExtent& job);

// Enters the record. Returns whether it has posted the page to the outbox. Throws std::runtime_error.
bool enter_in_ledger(const Config& config, const Record& record, const JobExtent& job);

// The pages in a node's folder that may have anything since `from`. Adds a message to `unreadable` for each bad one.
std::vector<LedgerPage> read_ledger(const fs::path& folder, std::int64_t from, std::vector<std::string>& unreadable);
// Removes those that have nothing since `from`.
void prune_ledger(const fs::path& folder, std::int64_t from);

}  // namespace sanity::store
