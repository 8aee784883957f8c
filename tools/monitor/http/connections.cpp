#include "tools/monitor/http/connections.hpp"

#include <sys/socket.h>

namespace sanity::monitor {

void Connections::open(int socket) {
  const std::scoped_lock lock(mutex_);
  awaited_.push_back(socket);
  if (awaited_.size() + at_work_.size() <= most_open) return;
  shutdown(awaited_.front(), SHUT_RDWR);
  awaited_.pop_front();
}

void Connections::close(int socket) {
  const std::scoped_lock lock(mutex_);
  awaited_.remove(socket);
}

bool Connections::begin_work(int socket) {
  const std::scoped_lock lock(mutex_);
  if (at_work_.size() >= most_at_work || awaited_.remove(socket) == 0) return false;
  at_work_.push_back(socket);
  return true;
}

void Connections::end_work(int socket) {
  const std::scoped_lock lock(mutex_);
  at_work_.remove(socket);
  awaited_.push_back(socket);
}

}  // namespace sanity::monitor
