#include "base/dates.hpp"

#include <array>
#include <cstring>
#include <ctime>

#include "base/text.hpp"

namespace sanity::inline base {

std::optional<std::int64_t> read_date(std::string_view typed) {
  const std::string text = lower(trim(typed));
  if (text.size() >= 9 && text.size() <= 11 && text.find_first_not_of("0123456789") == std::string::npos) {
    return std::stoll(text);
  }
  for (const char* form : {"%Y-%m-%dt%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dt%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    std::tm parts{.tm_isdst = -1};
    const char* end = strptime(text.c_str(), form, &parts);
    // A year of two digits could as well be a day.
    if (end == nullptr || (*end != '\0' && std::strcmp(end, "z") != 0) || parts.tm_year < 70) continue;
    const int day = parts.tm_mday;
    const std::time_t time = *end == 'z' ? timegm(&parts) : std::mktime(&parts);
    if (parts.tm_mday == day) return time;
  }
  return std::nullopt;
}

std::int64_t parse_since(std::string_view typed, std::int64_t now) {
  const std::string quoted = "'" + printable(trim(typed), 40) + "'";
  if (const auto date = read_date(typed)) {
    if (*date > now) throw InputError("--since " + quoted + " is in the future.");
    return *date;
  }
  // Slurm would take 30 for minutes and 03-01 for three days and an hour, and hardly anyone means that here.
  if (lower(typed).find_first_of("smhdwy") != std::string::npos) {
    try {
      return now - parse_duration(typed, longest_history).count();
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the message below names both forms
    }
  }
  throw InputError("--since " + quoted + " is neither a date, such as 2026-03-01 or 2026-03-01T14:30, nor a length " +
                   "of up to 10 years with its unit, such as 12h, 30d or 1y.");
}

std::string format_date(std::int64_t time, const char* format) {
  const auto seconds = static_cast<std::time_t>(time);
  std::tm local{};
  std::array<char, 64> text{};
  if (localtime_r(&seconds, &local) == nullptr || std::strftime(text.data(), text.size(), format, &local) == 0)
    return "?";
  return text.data();
}

}  // namespace sanity::inline base
