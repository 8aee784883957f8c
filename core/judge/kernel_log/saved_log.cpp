#include "core/judge/kernel_log/saved_log.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/judge/kernel_log/record.hpp"

namespace sanity::inline core {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_printable(char c) {
  return c >= ' ' && c <= '~';
}

// Has "12:34:56" in it.
bool is_time(std::string_view word) {
  for (auto colon = word.find(':'); colon != std::string_view::npos; colon = word.find(':', colon + 1)) {
    if (colon > 0 && colon + 4 < word.size() && is_digit(word[colon - 1]) && word[colon + 3] == ':' &&
        is_digit(word[colon + 1]) && is_digit(word[colon + 4])) {
      return true;
    }
  }
  return false;
}

// "DRIVER 0000:91:00", or one of the prefixes that have no address.
bool begins_message(std::string_view text) {
  if (text.starts_with("NVRM: ") || text.starts_with("nvidia-nvswitch") || text.starts_with("mlx5_")) return true;
  const std::string_view driver = text.substr(0, text.find(' '));
  const std::string_view next = text.substr(driver.size(), 16);
  const auto colon = next.find(':');
  return colon >= 5 && colon <= 6 && next.size() > colon + 6 && next[colon + 3] == ':' && next[colon + 6] == '.' &&
         !driver.starts_with('[') && !driver.ends_with(':') && !driver.ends_with(']');
}

// Walks over what loggers put before a message: priorities, times, hosts and tags, in any order. It stops at the tag of
// any other program, and at the text of any other kernel message, since both may quote an Xid.
class Header {
 public:
  // False if the message is not to be found further on.
  bool skip_part(std::string_view& text) {
    if (text.starts_with('<') && text.size() > 2 && is_digit(text[1])) return skip_priority(text);
    if (text.starts_with('[')) return skip_brackets(text);
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(word.size());
    if (word == "kernel:" || word.starts_with("kernel[")) return tagged_ = true;
    if (word == ":" || word == "-") return true;
    if (tagged_ || word.ends_with("]:") || word.find('=') != std::string_view::npos) return false;
    // journalctl can put the host between the kernel's own time and the tag.
    if (bracketed_) return text.starts_with(" kernel:");
    if (is_time(word)) return timed_ = true;
    // Before the time, that is a label from pdsh or grep, or a level from dmesg -x.
    return !timed_ || !word.ends_with(':');
  }

 private:
  static bool skip_priority(std::string_view& text) {
    if (text[2] != '>') return false;  // two digits: another facility
    text.remove_prefix(3);
    return true;
  }

  bool skip_brackets(std::string_view& text) {
    const auto end = text.find(']');
    if (end == std::string_view::npos) return false;
    text.remove_prefix(end + 1);
    return bracketed_ = true;
  }

  bool timed_ = false;
  bool bracketed_ = false;
  bool tagged_ = false;
};

std::string_view journal_message(std::string_view json) {
  constexpr std::string_view key = R"("MESSAGE":")";
  const auto at = json.find(key);
  return at == std::string_view::npos || json.find(R"("_TRANSPORT":"kernel")") == std::string_view::npos
             ? ""
             : json.substr(at + key.size());
}

// Empty unless the line has a kernel message from a device's driver.
std::string_view message_of(std::string_view line) {
  if (line.starts_with('{')) return journal_message(line);
  Header header;
  for (int part = 0; part < 16; ++part) {
    while (line.starts_with(' ')) line.remove_prefix(1);
    if (line.empty()) break;
    if (const auto record = parse_record(line)) return record->from_kernel ? record->message : "";
    if (begins_message(line)) return line;
    // grep -n and grep -H leave no space after their label.
    if (const auto colon = line.substr(0, line.find(' ')).find(":["); part == 0 && colon != std::string_view::npos) {
      line.remove_prefix(colon + 1);
    }
    if (!header.skip_part(line)) break;
  }
  return "";
}

}  // namespace

void SavedLog::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t run =
        in_escape_ ? 0 : std::ranges::find_if_not(bytes, [](char c) { return is_printable(c); }) - bytes.begin();
    if (run > 0) {
      if (std::exchange(after_return_, false)) {
        // Once line feeds have been seen, they alone number the lines, as in an editor.
        read_line({line_.data(), std::exchange(size_, 0)});
        lines_ += has_line_feeds_ ? 0 : 1;
      }
      const std::size_t kept = std::min(run, line_.size() - size_);
      std::memcpy(line_.data() + size_, bytes.data(), kept);
      size_ += kept;
      bytes.remove_prefix(run);
    } else {
      take_unusual(bytes.front());
      bytes.remove_prefix(1);
    }
  }
}

void SavedLog::finish() {
  if (size_ > 0) end_line();
}

// Kernel messages are ASCII. Dropping all else undoes colours, byte order marks, UTF-16 and the NULs that a crash
// leaves.
void SavedLog::take_unusual(char byte) {
  if (byte == '\n') {
    has_line_feeds_ = true;
    end_line();
  } else if (byte == '\r') {
    after_return_ = true;
    in_escape_ = false;
  } else if (byte == '\x1b') {
    in_escape_ = true;
  } else if (in_escape_) {
    in_escape_ = byte == '[' || byte == ';' || byte == '\0' || is_digit(byte);
  } else if ((byte == '\t' || byte == '\xa0') && size_ < line_.size()) {
    line_[size_++] = ' ';  // the second ends a no-break space, which comes with text from a web page
  }
}

void SavedLog::end_line() {
  read_line({line_.data(), std::exchange(size_, 0)});
  ++lines_;
  in_escape_ = after_return_ = false;
}

void SavedLog::read_line(std::string_view line) {
  const std::int64_t number = lines_ + 1;
  const std::string_view message = message_of(line);
  if (message.empty()) {
    if (line.find("Xid (") != std::string_view::npos) ++quotations_;
  } else if (const auto event = classify(message)) {
    listener_(number, *event);
  } else if (message.starts_with("NVRM: The NVIDIA GPU ")) {
    opening_ = message;
    opening_line_ = number;
  } else if (!opening_.empty() && number <= opening_line_ + 4 && message.starts_with("NVRM: ")) {
    if (const auto whole = classify(opening_ + " " + std::string(message))) {
      listener_(opening_line_, *whole);
      opening_.clear();
    }
  }
}

}  // namespace sanity::inline core
