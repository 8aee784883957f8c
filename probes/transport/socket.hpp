#pragma once

#include <unistd.h>

#include <string>
#include <utility>

namespace sanity::probes {

class Socket {
 public:
  explicit Socket(int fd = -1) : fd_(fd) {}
  Socket(Socket&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Socket() {
    if (fd_ >= 0) close(fd_);
  }

  int fd() const { return fd_; }

 private:
  int fd_;
};

// Begins to connect to "address:port", where an IPv6 address may stand in brackets. The socket does not block, and
// its first use tells of a failure. With an interface, the traffic is held to it.
Socket dial(const std::string& endpoint, const std::string& interface = "");

// Listens on a free port of this address; of every address, if it is empty.
Socket listen_on(const std::string& address, const std::string& interface = "");
int port_of(const Socket& socket);

}  // namespace sanity::probes
