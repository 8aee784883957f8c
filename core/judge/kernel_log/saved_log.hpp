// Finds the events in a log that dmesg, journalctl or a syslog daemon wrote, or that was copied from /dev/kmsg.
// It takes the bytes in pieces of any size, and its memory does not grow.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "core/judge/kernel_log/event.hpp"

namespace sanity::inline core {

class SavedLog {
 public:
  using Listener = std::function<void(std::int64_t line, const KernelEvent&)>;

  explicit SavedLog(Listener listener) : listener_(std::move(listener)) {}

  void feed(std::string_view bytes);
  void finish();

  std::int64_t lines() const { return lines_; }
  // Lines with an Xid in them that is not where the kernel would have put it.
  std::int64_t quotations() const { return quotations_; }

 private:
  void take_unusual(char byte);
  void end_line();
  void read_line(std::string_view line);

  Listener listener_;
  std::array<char, 4096> line_{};  // the kernel's own limit is 1024; the rest of a longer line is dropped
  std::size_t size_ = 0;
  bool in_escape_ = false;
  bool after_return_ = false;
  bool has_line_feeds_ = false;
  std::int64_t lines_ = 0;
  std::int64_t quotations_ = 0;
  // The first line of a message that the driver spreads over three.
  std::string opening_;
  std::int64_t opening_line_ = 0;
};

}  // namespace sanity::inline core
