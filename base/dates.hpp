// Moments as people type and read them. Each is in seconds since 1970.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sanity::inline base {

// 2026-03-01, 2026-03-01T14:30, the same with seconds or a space, or seconds since 1970. Local unless it ends in Z.
std::optional<std::int64_t> read_date(std::string_view typed);
// The start of a period that ends now: a date, or a length such as 30d. Throws InputError.
std::int64_t parse_since(std::string_view typed, std::int64_t now);
// "2026-03-01 14:30", in local time; `format` is strftime's.
std::string format_date(std::int64_t time, const char* format = "%Y-%m-%d %H:%M");

}  // namespace sanity::inline base
