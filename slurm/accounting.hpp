// What Slurm's accounting knows of a period: every try of every job, and when nodes were out of service.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "slurm/commands.hpp"

namespace sanity::slurm {

// `resized` is no end: the try goes on in the next row, with another size.
enum class TryEnd : std::uint8_t { running, completed, requeued, node_failed, resized, other };

// A row of sacct.
struct AccountedTry {
  std::uint32_t job = 0;
  TryEnd how = TryEnd::other;
  std::int64_t start = 0;
  std::int64_t end = 0;      // 0 while it runs
  std::int64_t seconds = 0;  // less any suspension
  std::int32_t nodes = 0;
  std::int32_t gpus = 0;
  std::string admin_comment;  // only if it has entries of ours, and the row is no later part of a heterogeneous job
};

// A time in which a node was down or drained for one reason. A drain begins only when the node's last job has ended.
struct NodeEvent {
  std::int64_t start = 0;
  std::int64_t end = 0;  // 0 while it lasts
  std::string reason;
  bool died = false;  // Slurm set it down, since it stopped answering or rebooted
};

using NodeEvents = std::map<std::string, std::vector<NodeEvent>>;  // by node, the oldest first

// Each part is unset if it could not be read whole.
struct Accounting {
  std::optional<std::vector<AccountedTry>> tries;
  bool counts_gpus = true;  // AccountingStorageTRES has them
  std::optional<NodeEvents> events;
  Lines notes;  // why a part is unset
};

struct AccountingQuery {
  std::int64_t since = 0;  // for the tries that ran at any time since
  std::int64_t events_since = 0;
  std::int64_t until = 0;  // now
  fs::path cache_folder;   // see sacct_cache.hpp
  bool fresh = false;      // what is in the cache is asked for again
};

// It never throws.
Accounting read_accounting(const Commands& commands, const AccountingQuery& wanted);

// As sinfo has them. Throws Error.
std::map<std::string, int> gpus_by_node(const Commands& commands);

// The parsers behind these, for their tests.
std::vector<AccountedTry> parse_sacct(std::string_view text);
NodeEvents parse_node_events(std::string_view text);
int gpus_in_gres(std::string_view gres);

}  // namespace sanity::slurm
