// Keeps room for new clients. A timeout alone cannot, since a client may send or take a byte just before each one.
#pragma once

#include <cstddef>
#include <list>
#include <mutex>

namespace sanity::monitor {

class Connections {
 public:
  static constexpr std::size_t most_open = 256;
  static constexpr std::size_t most_at_work = 64;

  // Past `most_open`, this hangs up on the client that we have waited for the longest.
  void open(int socket);
  // Before the socket is closed, since its number may then be another's.
  void close(int socket);

  // From here to end_work(), it is the client that waits for us. False if too many do already.
  bool begin_work(int socket);
  void end_work(int socket);

 private:
  std::mutex mutex_;
  std::list<int> awaited_;  // the longest first
  std::list<int> at_work_;
};

}  // namespace sanity::monitor
