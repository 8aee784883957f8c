// Has `stage` bring the watch's words to the job's output, and end the try, one message after another. Slurm can take
// long to answer, and the gathering does not wait for it.
#pragma once

#include <deque>

#include "base/process.hpp"
#include "core/protocol/watch_message.hpp"

namespace sanity::daemon {

class Messenger {
 public:
  Messenger(std::string node, std::uint32_t job) : node_(std::move(node)), job_(job) {}

  void post(WatchMessage message);
  // What has come of a message, whenever one is through.
  std::optional<Delivery> advance();
  bool is_idle() const { return queue_.empty(); }

 private:
  std::string node_;
  std::uint32_t job_;
  std::deque<WatchMessage> queue_;  // the first is under way
  std::unique_ptr<Process> stage_;
};

}  // namespace sanity::daemon
