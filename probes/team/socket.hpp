#pragma once

#include <unistd.h>

#include <string>
#include <utility>

namespace sanity {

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

// Connects to "address:port" and sends the greeting. An IPv6 address may stand in brackets.
Socket connect_and_greet(const std::string& endpoint, const std::string& greeting);

// The first connection that begins with the greeting. Others are dropped, and a silent one holds nobody up.
Socket accept_greeted(int listener, const std::string& greeting);

}  // namespace sanity
