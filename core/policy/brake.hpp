// The brake, which limits how many nodes we drain.
#pragma once

#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "core/config/config.hpp"
#include "core/model/wording.hpp"

namespace sanity::inline core {

struct NodeState {
  bool out_of_service = false;  // drained, draining, down or failing, by anyone
  std::string reason;
  std::time_t since = 0;
  std::string state;    // sinfo's word for it, which is for people
  bool unused = false;  // it has no job, and a slurmd that answers
  bool down = false;    // Slurm has ended its jobs
  bool died = false;    // and because it stopped answering or rebooted, not at an administrator's word

  // Nothing unless it is out of service, and by our doing.
  std::optional<DrainReason> our_drain() const { return out_of_service ? parse_drain_reason(reason) : std::nullopt; }
};

using NodeStates = std::map<std::string, NodeState>;

// As an administrator last set it.
struct BrakeSwitch {
  bool on = false;              // the checks only observe, everywhere
  std::time_t released_at = 0;  // drains up to then no longer count in the window
};

// One of our drains. It stays on record when the node is resumed, or replaced by a cloud.
struct LoggedDrain {
  std::time_t time = 0;
  std::string node;
};

struct BrakeLoad {
  int recent = 0;  // our drains within the window
  int total = 0;
  int most_in_total = 0;
  int headroom = 0;  // how many more nodes may be drained now; below 0 while simultaneous drains are being undone
};

// Whether a drain at that time counts against `max_nodes`.
bool is_in_window(const Brake& brake, std::time_t time, std::time_t now, std::time_t released_at);

BrakeLoad load_on(const Brake& brake, const NodeStates& nodes, std::time_t now, std::time_t released_at = 0,
                  const std::vector<LoggedDrain>& log = {});

}  // namespace sanity::inline core
