#include "core/policy/restart_log.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include <fmt/format.h>

namespace sanity {
namespace {

constexpr std::string_view opening = "[sanity#";
constexpr std::size_t max_reason_bytes = 240;
constexpr std::size_t entries_with_reasons = 12;

std::string as_reason(std::string_view text) {
  std::string reason = printable(text, max_reason_bytes);
  std::ranges::replace(reason, '[', '(');
  std::ranges::replace(reason, ']', ')');
  return std::string(trim(reason));
}

std::optional<LedgerEntry> parse_entry(std::string_view body) {
  const auto next_word = [&body] {
    const auto word = body.substr(0, body.find(' '));
    body.remove_prefix(std::min(body.size(), word.size() + 1));
    return word;
  };
  try {
    const auto restart = static_cast<int>(parse_integer(next_word(), 0, std::numeric_limits<int>::max()));
    const auto fate = parse_name<Fate>("fate", next_word());
    return LedgerEntry{restart, fate, std::string(body)};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<std::string> Ledger::restarts_before(int restart) const {
  std::vector<std::string> reasons;
  for (const LedgerEntry& entry : entries) {
    if (entry.restart < restart && (entry.fate == Fate::requeued || entry.fate == Fate::held))
      reasons.push_back(entry.reason);
  }
  return reasons;
}

void Ledger::record(const LedgerEntry& entry) {
  const auto place = std::ranges::lower_bound(entries, entry.restart, {}, &LedgerEntry::restart);
  const std::string reason = as_reason(entry.reason);
  if (place == entries.end() || place->restart != entry.restart) {
    entries.insert(place, {entry.restart, entry.fate, reason});
    return;
  }
  place->fate = std::max(place->fate, entry.fate);
  if (place->reason.find(reason) == std::string::npos) {
    place->reason = place->reason.empty() ? reason : as_reason(place->reason + "; " + reason);
  }
}

Ledger parse_ledger(std::string_view admin_comment) {
  Ledger ledger;
  for (auto start = admin_comment.find(opening); start != std::string_view::npos; start = admin_comment.find(opening)) {
    const auto rest = admin_comment.substr(start + opening.size());
    const auto end = rest.find_first_of("[]");
    const auto entry =
        end != std::string_view::npos && rest[end] == ']' ? parse_entry(rest.substr(0, end)) : std::nullopt;
    if (entry) {
      ledger.record(*entry);
      const auto before = admin_comment.substr(0, start);
      ledger.site_text += before.ends_with(' ') ? before.substr(0, start - 1) : before;
      admin_comment = rest.substr(end + 1);
    } else {
      ledger.site_text += admin_comment.substr(0, start + opening.size());
      admin_comment = rest;
    }
  }
  ledger.site_text += admin_comment;
  return ledger;
}

std::string format_ledger(const Ledger& ledger) {
  std::string text = ledger.site_text;
  std::size_t left = ledger.entries.size();
  for (const LedgerEntry& entry : ledger.entries) {
    const bool with_reason = left-- <= entries_with_reasons && !entry.reason.empty();
    text += fmt::format("{}{}{} {}{}]", text.empty() ? "" : " ", opening, entry.restart, name_of(entry.fate),
                        with_reason ? " " + entry.reason : "");
  }
  return text;
}

}  // namespace sanity
