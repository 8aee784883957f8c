// A worker's process, which loads its libraries and then waits for one order.
#pragma once

#include "base/process.hpp"
#include "core/judge/judge.hpp"
#include "core/protocol/work.hpp"

namespace sanity::engine {

class Worker {
 public:
  explicit Worker(Launch launch);
  ~Worker();

  // Returns a measurement for each check and device whatever becomes of the worker. A device that is silent for
  // order.hang_seconds has hung; a worker that crashes, or is still busy at the deadline, proves nothing.
  Measurements supervise(const WorkOrder& order, const WaitLimit& limit);

 private:
  Launch wired(Launch launch) const;

  Pipe input_;
  Pipe events_;
  Pipe chatter_;
  Process process_;
  LineReader event_lines_;
  LineReader chatter_lines_;
  bool finished_ = false;
};

}  // namespace sanity::engine
