#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <optional>
#include <utility>

namespace sanity::inline base {
namespace {

constexpr std::string_view blanks = " \t\r\n";
constexpr std::int64_t minute = 60;
constexpr std::int64_t hour = 60 * minute;
constexpr std::int64_t day = 24 * hour;

std::string quoted(std::string_view typed) {
  return "'" + printable(typed, 60) + "'";
}

std::string squeeze(std::string_view typed) {
  std::string word = lower(trim(typed));
  std::erase_if(word, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return word;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

// Twelve digits at most, so that the sums and products below cannot overflow.
std::optional<std::int64_t> whole_number(std::string_view digits) {
  // Enough for a terabyte, and few enough for as many days in seconds.
  if (digits.empty() || digits.size() > 13 || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  std::int64_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

struct Unit {
  std::string_view spellings;
  std::int64_t factor;
};

std::optional<std::int64_t> with_unit(std::string_view text, std::span<const Unit> units, std::int64_t max) {
  const auto digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = whole_number(text.substr(0, digits));
  const std::string suffix = lower(trim(text.substr(digits)));
  for (const auto& [spellings, factor] : units) {
    const auto known = split(spellings, " ");
    if (count && *count <= max / factor && std::ranges::count(known, suffix) > 0) return *count * factor;
  }
  return std::nullopt;
}

// M, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
std::optional<std::int64_t> slurm_time(std::string_view text) {
  std::int64_t total = 0;
  const auto colons = std::ranges::count(text, ':');
  std::int64_t unit = colons == 2 ? hour : minute;
  if (const auto dash = text.find('-'); dash != std::string_view::npos) {
    const auto days = whole_number(text.substr(0, dash));
    if (!days) return std::nullopt;
    total = *days * day;
    unit = hour;
    text.remove_prefix(dash + 1);
  }
  if (colons > 2) return std::nullopt;
  for (auto left = colons; left >= 0; --left, unit /= 60) {
    const auto field = text.substr(0, text.find(':'));
    const auto count = whole_number(field);
    if (!count) return std::nullopt;
    total += *count * unit;
    text.remove_prefix(std::min(text.size(), field.size() + 1));
  }
  return total;
}

// Of choices that are equally near, one that was only cut short wins: "of" means "off" and not "on". If that leaves
// several, all are named, since they may be opposites.
std::string suggest(std::string_view typed, std::span<const std::string_view> choices) {
  const std::string word = squeeze(typed.substr(0, 64));
  const auto distance = [&](std::string_view choice) {
    return std::pair(edit_distance(word, squeeze(choice)), !squeeze(choice).starts_with(word));
  };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  Names meant;
  for (const std::string_view choice : choices) {
    const auto edits = distance(choice).first;
    // Two edits turn any word of two letters into any other.
    const bool near =
        edits <= std::max<std::size_t>(2, word.size() / 3) && edits < std::max(word.size(), choice.size());
    if (near && distance(choice) == distance(*nearest)) meant.push_back(quoted(choice));
  }
  return (meant.empty() ? "" : " Did you mean " + join(meant, " or ") + "?") + " Valid choices: " + join(choices) + ".";
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(blanks);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string lower(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lowered;
}

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const auto end = std::min(text.find_first_of(separators), text.size());
    if (const auto part = trim(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string printable(std::string_view text, std::size_t max_bytes) {
  std::string line(text.substr(0, max_bytes));
  for (char& c : line) {
    if (c < ' ' || c > '~') c = blanks.find(c) == std::string_view::npos ? '?' : ' ';
  }
  if (text.size() > max_bytes && max_bytes >= 3) line.replace(max_bytes - 3, 3, "...");
  return line;
}

std::size_t choose(std::string_view what, std::string_view typed, std::span<const std::string_view> choices) {
  const auto match = std::ranges::find(choices, squeeze(typed), squeeze);
  if (match == choices.end()) {
    throw InputError("unknown " + std::string(what) + " " + quoted(trim(typed)) + "." + suggest(typed, choices));
  }
  return static_cast<std::size_t>(match - choices.begin());
}

std::int64_t parse_integer(std::string_view typed, std::int64_t min, std::int64_t max) {
  const auto value = whole_number(trim(typed));
  if (!value || *value < min || *value > max) {
    throw InputError(quoted(typed) + " is not a whole number from " + std::to_string(min) + " to " +
                     std::to_string(max) + ".");
  }
  return *value;
}

std::int64_t parse_size(std::string_view typed, std::int64_t min, std::int64_t max) {
  static constexpr auto units = std::to_array<Unit>({{"b", 1},
                                                     {"k kb kib", 1 << 10},
                                                     {"m mb mib", 1 << 20},
                                                     {"g gb gib", 1 << 30},
                                                     {"t tb tib", std::int64_t{1} << 40}});
  const auto spelled = [](std::int64_t size) {
    std::size_t unit = units.size() - 1;
    while (size % units[unit].factor != 0) --unit;
    return std::to_string(size / units[unit].factor) + "BKMGT"[unit];
  };
  auto bytes = whole_number(trim(typed));
  if (!bytes) bytes = with_unit(trim(typed), units, max);
  if (!bytes || *bytes < min || *bytes > max) {
    throw InputError(quoted(typed) + " is not a size from " + spelled(min) + " to " + spelled(max) + ".");
  }
  return *bytes;
}

std::chrono::seconds parse_duration(std::string_view typed, std::chrono::seconds longest) {
  static constexpr auto units = std::to_array<Unit>({{"s sec secs second seconds", 1},
                                                     {"m min mins minute minutes", minute},
                                                     {"h hour hours", hour},
                                                     {"d day days", day},
                                                     {"w week weeks", 7 * day},
                                                     {"y year years", one_year.count() * day}});
  auto seconds = slurm_time(trim(typed));
  if (!seconds) seconds = with_unit(trim(typed), units, longest.count());
  if (!seconds || *seconds < 1 || *seconds > longest.count()) {
    throw InputError(quoted(typed) + " is not a time from one second to " + counted(longest / one_year, "year") +
                     ". Write 90s, 5m, 2h, or as Slurm does: "
                     "MINUTES, MINUTES:SECONDS, HOURS:MINUTES:SECONDS or DAYS-HOURS.");
  }
  return std::chrono::seconds(*seconds);
}

}  // namespace sanity::inline base
