// All that the statistics are drawn from.
#pragma once

#include <cmath>
#include <map>
#include <optional>

#include "core/policy/brake.hpp"
#include "slurm/accounting.hpp"
#include "store/baselines.hpp"
#include "store/incidents.hpp"
#include "store/ledger.hpp"

namespace sanity::report::stats {

// NaN where it is not known.
struct HeldHours {
  double node_hours = 0;
  double gpu_hours = 0;

  HeldHours& operator+=(const HeldHours& more) {
    node_hours += more.node_hours;
    gpu_hours += more.gpu_hours;
    return *this;
  }
  HeldHours operator+(const HeldHours& more) const { return HeldHours(*this) += more; }
};

constexpr HeldHours unknown_hours{NAN, NAN};

inline HeldHours held_for(double seconds, double nodes, double gpus) {
  return {seconds * nodes / 3600, seconds * gpus / 3600};
}

struct StatsRequest {
  std::int64_t since = 0;
  std::int64_t until = 0;
  bool counts_drills = false;
  std::chrono::seconds checkpoint_interval = 1h;
  std::chrono::seconds restart_time = 5min;

  bool covers(std::int64_t time) const { return time >= since && time <= until; }
  std::int64_t overlap(std::int64_t start, std::int64_t end) const {
    return std::max<std::int64_t>(0, std::min(end, until) - std::max(start, since));
  }
};

// The nodes' ledgers together, within the period.
struct CheckTime {
  HeldHours before;
  HeldHours postmortems;
  HeldHours epilogs;
  double apportioned_hours = 0;  // of those node-hours, the ones from a day in which the period begins
  std::int64_t first = 0;        // the earliest stage on the pages that were read; 0 if there is none
  std::vector<store::StruckTry> tries;
};

struct OwnHistory {
  bool readable = false;
  std::map<std::string, store::NodeIncidents> incidents;  // of each node that has a folder
  CheckTime checks;
  Lines notes;
};

struct StatsSources {
  OwnHistory history;
  std::optional<NodeStates> states;  // unset if Slurm did not answer
  std::map<std::string, int> gpus;   // by node
  slurm::Accounting accounting;
  Lines notes;
};

// A fault that is seen again within this time, on a node that has neither passed nor been resumed, is the same fault.
constexpr std::int64_t one_fault_seconds = 7 * store::seconds_per_day;

void add_page(CheckTime& checks, const store::LedgerPage& page, const StatsRequest& request);
OwnHistory read_own_history(const Config& config, const StatsRequest& request);

}  // namespace sanity::report::stats
