#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <system_error>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "tools/cli/commands.hpp"
#include "tools/cli/log_file.hpp"

namespace sanity::cli {
namespace {

// Prints each event as it comes. Every string is from our own tables or is a checked address or name, so none needs
// escaping.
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
    if (!event.adapter.empty()) put(R"(, "adapter": ")", event.adapter, "\"");
    if (!event.follows.empty()) put(R"(, "follows": ")", event.follows, "\"");
    put(R"(, "verdict": ")", name_of(verdict), R"(", "summary": ")", event.meaning.summary);
    put(R"(", "next_step": ")", event.meaning.next_step, "\"}");
    if (text_.size() >= 1 << 16) flush();
  }

  void finish(const SavedLog& log, bool /*understood*/) {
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
    Key key(event.code, event.follows, event.address.empty() ? event.adapter : slot_of(event.address));
    if (const auto found = groups.find(key); found != groups.end()) {
      ++found->second.count;
      found->second.last_line = line;
    } else if (groups.size() < max_groups) {
      groups.emplace(std::move(key), Group{event.meaning, 1, line, line});
    } else {
      ++omitted_;
    }
  }

  void finish(const SavedLog& log, bool understood) const {
    using enum EventVerdict;
    for (const EventVerdict verdict : {drain, warn, app}) print(verdict);
    if (omitted_ > 0) fmt::print("{} more events are listed only by --json.\n", omitted_);
    if (log.quotations() > 0) {
      fmt::print("Lines that quote an Xid but are not kernel messages, and were not judged: {}.\n", log.quotations());
    }
    std::string_view conclusion = "no GPU, NVSwitch, PCIe or adapter errors";
    if (!of(app).empty()) conclusion = "only programs' own errors, and nothing against the node";
    if (!of(warn).empty()) conclusion = "worth a look, but the node can stay in service";
    if (!understood) conclusion = "not all were understood, so there is no verdict";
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
  using Key = std::tuple<std::string, std::string, std::string>;  // the code, the one that it follows, and the device
  using Groups = std::map<Key, Group>;
  static constexpr std::size_t max_groups = 500;

  const Groups& of(EventVerdict verdict) const { return by_verdict_.at(static_cast<std::size_t>(verdict)); }

  void print(EventVerdict verdict) const {
    std::vector<std::pair<Key, Group>> rows(of(verdict).begin(), of(verdict).end());
    std::ranges::sort(rows, {},
                      [](const auto& row) { return std::pair(row.second.meaning.role, row.second.first_line); });
    for (const auto& [key, group] : rows) {
      const auto& [code, follows, slot] = key;
      const std::string where =
          group.count == 1 ? fmt::format("line {}", group.first_line)
                           : fmt::format("{} times, lines {} to {}", group.count, group.first_line, group.last_line);
      fmt::print("{:<6} {}, {}{}{} ({})\n       {}\n", name_of(verdict), title_of(code, follows), group.meaning.summary,
                 slot.empty() ? "" : " at ", slot, where, group.meaning.next_step);
    }
  }

  std::array<Groups, names(EventVerdict{}).size()> by_verdict_;
  std::int64_t omitted_ = 0;
};

template <typename Account>
int explain(const std::string& file, const EventOverrides& overrides) {
  Account account;
  EventVerdict gravest = EventVerdict::none;
  SavedLog log([&](std::int64_t line, const KernelEvent& event) {
    const EventVerdict verdict = overridden(event, overrides);
    if (verdict == EventVerdict::none) return;
    gravest = std::max(gravest, verdict);
    if (verdict == event.meaning.verdict) {
      account.add(line, event, verdict);
    } else {
      KernelEvent sites = event;
      sites.meaning.next_step = "The site's configuration sets this verdict: follow its procedure.";
      account.add(line, sites, verdict);
    }
  });
  const std::string doubt = read_log(file, log);
  if (doubt.empty() || gravest != EventVerdict::none) account.finish(log, doubt.empty());
  if (doubt.empty()) return gravest == EventVerdict::drain ? exit_unhealthy : exit_healthy;
  // A fault stands whatever else the file holds, but the absence of one does not.
  if (gravest != EventVerdict::drain) throw InputError(doubt);
  fmt::print(stderr, "sanity-check: {}\n", doubt);
  return exit_unhealthy;
}

int explain_log(const Config& config, const std::string& file, bool json) {
  return (json ? explain<JsonAccount> : explain<TextAccount>)(file, config.site.event_overrides);
}

}  // namespace

void add_explain_command(CommandLine& line) {
  const auto log = std::make_shared<std::string>();
  line.add({"explain", "Say what the messages in a saved kernel log call for.",
            "0 the node can stay in service; 1 a message calls for a drain; 3 the output cannot be written",
            [&line, log] { return explain_log(line.config(), *log, line.json()); },
            "usage or configuration, or a log that cannot be read or understood,"})
      .add_option("file", *log, "The log (standard input)");
}

}  // namespace sanity::cli
