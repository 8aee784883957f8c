#include "base/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace sanity::inline base {

int checked(int result, std::string_view what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), std::string(what));
  return result;
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

void Descriptor::close() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "cannot open a pipe");
  read_end = Descriptor(ends[0]);
  write_end = Descriptor(ends[1]);
}

bool write_all(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(fd, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) text.remove_prefix(written);
  }
  return true;
}

bool has_hung_up(int fd) {
  pollfd watched{.fd = fd, .events = POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

bool await_input(const std::vector<int>& fds, std::chrono::milliseconds limit) {
  std::vector<pollfd> watched;
  watched.reserve(fds.size());
  for (const int fd : fds) watched.push_back({.fd = fd, .events = POLLIN});
  return poll(watched.data(), watched.size(), static_cast<int>(limit.count())) > 0;
}

void read_some(Descriptor& source, std::string& text) {
  std::array<char, 1 << 16> block;
  const ssize_t count = read(source.get(), block.data(), block.size());
  if (count > 0) {
    text.append(block.data(), count);
  } else if (count == 0 || errno != EINTR) {
    source.close();
  }
}

void LineReader::fill() {
  buffer_.erase(0, std::exchange(start_, 0));
  read_some(source_, buffer_);
}

std::optional<std::string> LineReader::pop() {
  auto end = buffer_.find('\n', start_);
  const std::size_t waiting = buffer_.size() - start_;
  if (end == std::string::npos && (waiting > max_line_bytes_ || (ended() && waiting > 0))) end = buffer_.size();
  if (end == std::string::npos) return std::nullopt;
  std::string line = buffer_.substr(start_, end - start_);
  start_ = std::min(end + 1, buffer_.size());
  return line;
}

std::vector<std::string> LineReader::take() {
  if (!ended() && await_input({fd()}, 0ms)) fill();
  std::vector<std::string> lines;
  while (auto line = pop()) lines.push_back(std::move(*line));
  return lines;
}

std::optional<std::string> LineReader::next() {
  auto line = pop();
  while (!line && !ended()) {
    fill();
    line = pop();
  }
  return line;
}

}  // namespace sanity::inline base
