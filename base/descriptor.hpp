// File descriptors that close themselves, pipes, and reading lines from them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.hpp"

namespace sanity::inline base {

// Throws std::system_error with errno if the result of a system call is negative.
int checked(int result, std::string_view what);

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor() { close(); }

  int get() const { return fd_; }
  void close();

 private:
  int fd_;
};

struct Pipe {
  Pipe();

  Descriptor read_end;
  Descriptor write_end;
};

// False if the reader is gone.
bool write_all(int fd, std::string_view text);
bool has_hung_up(int fd);
// Appends what one read gives, and closes the source at its end.
void read_some(Descriptor& source, std::string& text);

// Splits what arrives on a descriptor into lines. The writer is not trusted, so a line's length is bounded.
class LineReader {
 public:
  explicit LineReader(Descriptor source, std::size_t max_line_bytes = 1 << 20)
      : source_(std::move(source)), max_line_bytes_(max_line_bytes) {}

  int fd() const { return source_.get(); }
  bool ended() const { return source_.get() < 0; }
  // The whole lines that have arrived, without waiting for any.
  std::vector<std::string> take();
  // Waits for a line; nothing at the end of the input.
  std::optional<std::string> next();

 private:
  void fill();
  std::optional<std::string> pop();

  Descriptor source_;
  std::size_t max_line_bytes_;
  std::string buffer_;
  std::size_t start_ = 0;
};

// Returns early when one of the descriptors can be read. Negative ones are left out.
bool await_input(const std::vector<int>& fds, std::chrono::milliseconds limit);

}  // namespace sanity::inline base
