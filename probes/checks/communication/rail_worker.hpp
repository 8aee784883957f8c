#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>

#include "core/protocol/work.hpp"
#include "probes/transport/socket.hpp"

namespace sanity::probes {

// A copy of this program that measures one rail, since NCCL reads its choice of NICs once in a process.
// It dies with this object, or with this process.
class RailWorker {
 public:
  RailWorker(const WorkOrder& order, const Socket& listener, std::map<std::string, std::string> environment);
  RailWorker(const RailWorker&) = delete;
  RailWorker& operator=(const RailWorker&) = delete;
  ~RailWorker();

  // Listens for a moment. A worker that has died, or has been silent for the order's patience, gets a result too.
  void listen(std::chrono::milliseconds moment);
  const std::optional<Measurement>& result() const { return result_; }
  const std::string& phase() const { return last_.phase; }

 private:
  void note(const WorkerEvent& event);

  pid_t pid_ = 0;
  Socket events_;
  std::string unread_;
  std::chrono::seconds patience_;
  std::chrono::steady_clock::duration silence_{};
  Progress last_{.phase = "start-up"};
  std::optional<Measurement> result_;
};

}  // namespace sanity::probes
