// A copy of this program that measures one rail, since NCCL reads its choice of NICs once in a process.
// It dies with this object, or with this process.
#pragma once

#include <chrono>
#include <optional>

#include "base/process.hpp"
#include "core/protocol/work.hpp"

namespace sanity::probes {

class RailWorker {
 public:
  RailWorker(const WorkOrder& order, const Descriptor& listener, Environment environment, Pipe events = {});

  // Listens for a moment. A worker that has died, or has been silent for the order's patience, gets a result too.
  void listen(std::chrono::milliseconds moment);
  const std::optional<Measurement>& result() const { return result_; }
  const std::string& phase() const { return last_.phase; }

 private:
  void note(const WorkerEvent& event);

  Pipe input_;
  Process process_;
  LineReader events_;
  std::chrono::seconds patience_;
  std::chrono::steady_clock::duration silence_{};
  Progress last_{.phase = "start-up"};
  std::optional<Measurement> result_;
};

}  // namespace sanity::probes
