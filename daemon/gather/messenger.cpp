#include "daemon/gather/messenger.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/log.hpp"
#include "daemon/service.hpp"

namespace sanity::daemon {

void Messenger::post(WatchMessage message) {
  constexpr std::size_t most_queued = 16;
  if (queue_.size() < most_queued) queue_.push_back(std::move(message));
}

std::optional<Delivery> Messenger::advance() {
  if (queue_.empty()) return {};
  const auto start = [&] {
    // A job's stacks are not for every user's ps.
    const Descriptor file(checked(memfd_create("message", MFD_CLOEXEC), "cannot pass a message on"));
    write_all(file.get(), dump(queue_.front()) + "\n");
    lseek(file.get(), 0, SEEK_SET);
    Launch launch = on_node(node_, {"stage", "watched", std::to_string(job_)}, Lifetime::independent);
    launch.descriptors[STDIN_FILENO] = file.get();
    stage_ = std::make_unique<Process>(launch);
  };
  if (!stage_ && or_log(start)) return {};
  const std::optional<int> status = stage_ ? stage_->wait_for(0ms) : -1;
  if (!status) return {};
  stage_.reset();
  queue_.pop_front();
  return delivery_of(*status);
}

}  // namespace sanity::daemon
