// All that a node sends to shared_dir waits in state_dir/outbox, so that a later process delivers what an earlier one
// could not. One process at a time goes there, so a file system that hangs holds no more than that one.
#pragma once

#include <functional>

#include "core/config/config.hpp"

namespace sanity::store {

class Outbox {
 public:
  explicit Outbox(const Config& config) : config_(config) {}

  // `write` is given a folder with shared_dir's layout. If the local disk fails it, it is given shared_dir itself.
  void post(const std::function<void(const fs::path& root)>& write) const;
  bool is_empty() const { return waiting_files().empty(); }
  // Delivers all that waits and runs `then`, unless another process is still at it after so long. Throws if any of it
  // failed.
  void deliver(std::chrono::seconds patience, const std::function<void()>& then) const;
  fs::path folder() const { return config_.state_dir / "outbox"; }

 private:
  std::vector<fs::path> waiting_files() const;
  void deliver(const fs::path& file) const;

  const Config& config_;
};

// The time by which a node's history and incidents are pruned.
std::int64_t history_time(const Config& config, std::int64_t now);

}  // namespace sanity::store
