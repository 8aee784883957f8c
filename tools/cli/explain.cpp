#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "core/judge/kernel_log/saved_log.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {
namespace {

// Prints each event as it comes. Every string is from our own tables or is a checked address, so none needs escaping.
class JsonAccount {
 public:
  void add(std::int64_t line, const KernelEvent& event, EventVerdict verdict) {
    put(std::exchange(first_, false) ? "\n" : ",\n", R"({"line": )", fmt::format_int(line).c_str());
    put(R"(, "code": ")", event.code, R"(", "pci": )");
    if (event.address.empty()) {
      put("null");
    } else {
      put("\"", slot_of(event.address), "\"");
    }
    put(R"(, "verdict": ")", name_of(verdict), R"(", "summary": ")", event.meaning.summary);
    put(R"(", "next_step": ")", event.meaning.next_step, "\"}");
    if (text_.size() >= 1 << 16) flush();
  }

  void finish(const SavedLog& log) {
    put(fmt::format("\n], \"lines\": {}, \"quotations\": {}}}\n", log.lines(), log.quotations()));
    flush();
  }

 private:
  void put(const auto&... parts) { (text_.append(parts), ...); }

  void flush() {
    if (std::fwrite(text_.data(), 1, text_.size(), stdout) != text_.size() || std::fflush(stdout) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot write the events");
    }
    text_.clear();
  }

  std::string text_ = R"({"schema": 1, "events": [)";
  bool first_ = true;
};

// Prints each kind of event on each device once, the gravest first.
class TextAccount {
 public:
  void add(std::int64_t line, const KernelEvent& event, EventVerdict verdict) {
    Groups& groups = by_verdict_.at(static_cast<std::size_t>(verdict));
    Key key(event.code, slot_of(event.address));
    if (const auto found = groups.find(key); found != groups.end()) {
      ++found->second.count;
      found->second.last_line = line;
    } else if (groups.size() < max_groups) {
      groups.emplace(std::move(key), Group{event.meaning, 1, line, line});
    } else {
      ++omitted_;
    }
  }

  void finish(const SavedLog& log) const {
    using enum EventVerdict;
    for (const EventVerdict verdict : {drain, warn, app}) print(verdict);
    if (omitted_ > 0) fmt::print("{} more events are listed only by --json.\n", omitted_);
    if (log.quotations() > 0) {
      fmt::print("Lines that quote an Xid but are not kernel messages, and were not judged: {}.\n", log.quotations());
    }
    std::string_view conclusion = "no GPU, NVSwitch, PCIe or adapter errors";
    if (!of(app).empty()) conclusion = "only programs' own errors, and nothing against the node";
    if (!of(warn).empty()) conclusion = "worth a look, but the node can stay in service";
    if (!of(drain).empty()) conclusion = "drain the node, unless it has been reset since";
    fmt::print("{} line{}: {}.\n", log.lines(), log.lines() == 1 ? "" : "s", conclusion);
  }

 private:
  struct Group {
    Meaning meaning;
    std::int64_t count = 0;
    std::int64_t first_line = 0;
    std::int64_t last_line = 0;
  };
  using Key = std::pair<std::string, std::string>;  // code and slot
  using Groups = std::map<Key, Group>;
  static constexpr std::size_t max_groups = 500;

  const Groups& of(EventVerdict verdict) const { return by_verdict_.at(static_cast<std::size_t>(verdict)); }

  void print(EventVerdict verdict) const {
    std::vector<std::pair<Key, Group>> rows(of(verdict).begin(), of(verdict).end());
    std::ranges::sort(rows, {},
                      [](const auto& row) { return std::pair(row.second.meaning.role, row.second.first_line); });
    for (const auto& [key, group] : rows) {
      const auto& [code, slot] = key;
      const std::string where =
          group.count == 1 ? fmt::format("line {}", group.first_line)
                           : fmt::format("{} times, lines {} to {}", group.count, group.first_line, group.last_line);
      fmt::print("{:<6} {}, {}{}{} ({})\n       {}\n", name_of(verdict), title_of(code), group.meaning.summary,
                 slot.empty() ? "" : " at ", slot, where, group.meaning.next_step);
    }
  }

  std::array<Groups, names(EventVerdict{}).size()> by_verdict_;
  std::int64_t omitted_ = 0;
};

// Read as text, these would show no event and pass for a healthy log.
void refuse_binary(std::string_view start, const std::string& name) {
  static constexpr auto formats = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\x1f\x8b", "zcat"},
      {"\xfd\x37zXZ", "xzcat"},
      {"\x28\xb5\x2f\xfd", "zstdcat"},
      {"BZh9", "bzcat"},
      {"PK\x03\x04", "unzip -p"},
      {"LPKSHHRH", "journalctl --file"},
  });
  for (const auto& [magic, reader] : formats) {
    if (start.starts_with(magic)) {
      throw InputError(fmt::format("{} is not text. Try: {} FILE | sanity-check explain", name, reader));
    }
  }
}

void read_into(SavedLog& log, const std::string& file) {
  const bool piped = file.empty() || file == "-";
  const std::string name = piped ? "standard input" : file;
  const auto unreadable = [&] { return InputError(fmt::format("cannot read {}: {}", name, std::strerror(errno))); };
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(piped ? nullptr : std::fopen(file.c_str(), "rb"), std::fclose);
  if (!piped && !opened) throw unreadable();
  FILE* input = piped ? stdin : opened.get();
  // /dev/kmsg itself has no end: it would wait for the next message.
  if (opened && fs::is_character_file(file)) fcntl(fileno(input), F_SETFL, O_NONBLOCK);
  std::vector<char> block(std::size_t{1} << 16);
  for (bool first = true;; first = false) {
    const ssize_t count = read(fileno(input), block.data(), block.size());
    if (count == 0 || (count < 0 && errno == EAGAIN && opened)) break;
    if (count < 0 && errno != EINTR && errno != EPIPE) throw unreadable();
    const std::string_view bytes(block.data(), std::max<ssize_t>(count, 0));
    if (first) refuse_binary(bytes, name);
    log.feed(bytes);
  }
  log.finish();
}

template <typename Account>
int explain(const std::string& file, const EventOverrides& overrides) {
  Account account;
  bool drains = false;
  SavedLog log([&](std::int64_t line, KernelEvent event) {
    const EventVerdict verdict = overridden(event.code, event.meaning.verdict, overrides);
    if (verdict == EventVerdict::none) return;
    if (verdict != event.meaning.verdict)
      event.meaning.next_step = "The site's configuration sets this verdict: follow its procedure.";
    drains |= verdict == EventVerdict::drain;
    account.add(line, event, verdict);
  });
  read_into(log, file);
  account.finish(log);
  return drains ? exit_unhealthy : exit_healthy;
}

}  // namespace

int explain_log(const Config& config, const std::string& file, bool json) {
  return (json ? explain<JsonAccount> : explain<TextAccount>)(file, config.site.event_overrides);
}

}  // namespace sanity::cli
