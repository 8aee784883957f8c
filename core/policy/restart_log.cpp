#include "core/policy/restart_log.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include <fmt/format.h>

#include "core/model/wording.hpp"

namespace sanity::inline core {
namespace {

constexpr std::string_view opening = "[sanity#";
constexpr std::string_view nice_opening = " [sanity-nice ";
constexpr std::string_view verdict_opening = "[sanity-verdict#";
constexpr std::string_view stalls_opening = " [sanity-stalls ";
constexpr std::size_t max_reason_bytes = 240;
constexpr std::size_t entries_with_reasons = 12;

std::string as_reason(std::string_view text) {
  std::string reason = printable(text, max_reason_bytes);
  std::ranges::replace(reason, '[', '(');
  std::ranges::replace(reason, ']', ')');
  return std::string(trim(reason));
}

std::string_view next_word(std::string_view& body) {
  const auto word = body.substr(0, body.find(' '));
  body.remove_prefix(std::min(body.size(), word.size() + 1));
  return word;
}

std::optional<RestartEntry> parse_entry(std::string_view body) {
  try {
    const auto restart = static_cast<int>(parse_integer(next_word(body), 0, std::numeric_limits<int>::max()));
    const auto action = parse_name<JobAction>("fate", next_word(body));
    return RestartEntry{restart, action, std::string(body)};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Takes what begins so out of the text, and returns the rest of it up to its bracket.
std::string take_tag(std::string& text, std::string_view tag_opening) {
  const auto start = text.find(tag_opening);
  const auto end = text.find(']', start);
  if (end == std::string::npos) return "";
  std::string body = text.substr(0, end).substr(start + tag_opening.size());
  text.erase(start, end + 1 - start);
  return body;
}

int take_nice(std::string& text) {
  const std::string body = take_tag(text, nice_opening);
  int nice = 0;
  std::from_chars(body.data(), body.data() + body.size(), nice);
  return nice;
}

std::vector<HangKind> take_stalls(std::string& text) {
  std::vector<HangKind> kinds;
  for (const std::string& name : split(take_tag(text, stalls_opening), ",")) {
    if (const auto kind = find_name<HangKind>(name)) kinds.push_back(*kind);
  }
  return kinds;
}

// Takes it out of the site's text. One that cannot be read stays there.
void take_verdict(RestartLog& log) {
  std::string& text = log.site_text;
  const auto start = text.find(verdict_opening);
  const auto end = text.find(']', start);
  if (end == std::string::npos) return;
  std::string_view body = std::string_view(text).substr(0, end).substr(start + verdict_opening.size());
  try {
    const auto restart = static_cast<int>(parse_integer(next_word(body), 0, std::numeric_limits<int>::max()));
    log.verdict.cause = parse_name<JobCause>("cause", next_word(body));
    log.verdict.evidence = body;
    log.verdict_restart = restart;
  } catch (const InputError&) {
    return;
  }
  const auto from = start > 0 && text[start - 1] == ' ' ? start - 1 : start;
  text.erase(from, end + 1 - from);
}

}  // namespace

Findings RestartEntry::failures() const {
  Findings found;
  for (const std::string& part : split(reason, ";")) found.push_back(parse_headline(part));
  // A summary can have a semicolon too.
  std::erase_if(found, [](const Finding& part) { return part.check.empty(); });
  return found;
}

std::vector<Findings> RestartLog::restarts_before(int restart) const {
  std::vector<Findings> reasons;
  for (const RestartEntry& entry : entries) {
    if (entry.restart < restart && (entry.action == JobAction::requeued || entry.action == JobAction::held))
      reasons.push_back(entry.failures());
  }
  return reasons;
}

const RestartEntry* RestartLog::ended(int restart) const {
  const auto entry = std::ranges::find(entries, restart, &RestartEntry::restart);
  return entry == entries.end() || entry->action == JobAction::ran ? nullptr : &*entry;
}

int RestartLog::script_starts_before(int restart) const {
  const auto kept_back = [&](const RestartEntry& entry) { return entry.restart < restart && !entry.script_ran(); };
  return restart - static_cast<int>(std::ranges::count_if(entries, kept_back));
}

int RestartLog::last_script_start_before(int restart) const {
  int earlier = restart - 1;
  while (ended(earlier) != nullptr && !ended(earlier)->script_ran()) --earlier;
  return earlier;
}

void RestartLog::record(const RestartEntry& entry) {
  const auto place = std::ranges::lower_bound(entries, entry.restart, {}, &RestartEntry::restart);
  const std::string reason = as_reason(entry.reason);
  if (place == entries.end() || place->restart != entry.restart) {
    entries.insert(place, {entry.restart, entry.action, reason});
    return;
  }
  place->action = std::max(place->action, entry.action);
  if (place->reason.find(reason) != std::string::npos) return;
  // What comes last may be cut off, and that the script ran must not be.
  Lines reasons = {place->reason, reason};
  if (reason.starts_with(while_it_ran) && !place->reason.starts_with(while_it_ran)) std::ranges::reverse(reasons);
  std::erase(reasons, "");
  place->reason = as_reason(join(reasons, "; "));
}

RestartLog parse_restart_log(std::string_view admin_comment) {
  RestartLog restart_log;
  for (auto start = admin_comment.find(opening); start != std::string_view::npos; start = admin_comment.find(opening)) {
    const auto rest = admin_comment.substr(start + opening.size());
    const auto end = rest.find_first_of("[]");
    const auto entry =
        end != std::string_view::npos && rest[end] == ']' ? parse_entry(rest.substr(0, end)) : std::nullopt;
    if (entry) {
      restart_log.record(*entry);
      const auto before = admin_comment.substr(0, start);
      restart_log.site_text += before.ends_with(' ') ? before.substr(0, start - 1) : before;
      admin_comment = rest.substr(end + 1);
    } else {
      restart_log.site_text += admin_comment.substr(0, start + opening.size());
      admin_comment = rest;
    }
  }
  restart_log.site_text += admin_comment;
  restart_log.nice = take_nice(restart_log.site_text);
  restart_log.stalls = take_stalls(restart_log.site_text);
  take_verdict(restart_log);
  return restart_log;
}

std::string format_restart_log(const RestartLog& restart_log) {
  std::string text = restart_log.site_text;
  std::size_t left = restart_log.entries.size();
  for (const RestartEntry& entry : restart_log.entries) {
    std::string reason = entry.reason;
    if (left-- > entries_with_reasons)
      reason = entry.action != JobAction::ran && entry.script_ran() ? std::string(while_it_ran) + "a fault" : "";
    text += fmt::format("{}{}{} {}{}]", text.empty() ? "" : " ", opening, entry.restart, name_of(entry.action),
                        reason.empty() ? "" : " " + reason);
  }
  if (const JobVerdict& verdict = restart_log.verdict; verdict.cause != JobCause::none) {
    text += fmt::format("{}{}{} {} {}]", text.empty() ? "" : " ", verdict_opening, restart_log.verdict_restart,
                        name_of(verdict.cause), as_reason(verdict.evidence));
  }
  std::vector<std::string_view> stalls;
  std::ranges::transform(restart_log.stalls, std::back_inserter(stalls), name_of<HangKind>);
  if (!stalls.empty()) text += fmt::format("{}{}]", stalls_opening, join(stalls, ","));
  if (restart_log.nice != 0) text += fmt::format("{}{}]", nice_opening, restart_log.nice);
  return text;
}

}  // namespace sanity::inline core
