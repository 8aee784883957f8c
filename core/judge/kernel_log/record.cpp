#include "core/judge/kernel_log/record.hpp"

#include <array>
#include <charconv>
#include <limits>

namespace sanity::inline core {

std::optional<KmsgRecord> parse_record(std::string_view line) {
  std::array<std::uint64_t, 3> fields{};
  for (std::uint64_t& field : fields) {
    const auto parsed = std::from_chars(line.data(), line.data() + line.size(), field);
    line.remove_prefix(parsed.ptr - line.data());
    if (parsed.ec != std::errc() || !line.starts_with(',')) return std::nullopt;
    line.remove_prefix(1);
  }
  const auto end = line.find(';');
  if (end == std::string_view::npos || fields[1] >= std::numeric_limits<std::int64_t>::max()) return std::nullopt;
  return KmsgRecord{fields[0] < 8, static_cast<std::int64_t>(fields[1]), line.substr(end + 1)};
}

}  // namespace sanity::inline core
