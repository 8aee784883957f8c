#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

// Files of /sys and /proc may be absent, vanish or fail to read. None of that is an error here.
namespace sanity::inline base {

inline std::string first_line(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return std::string(trim(line));
}

// Nothing for a file that holds no count, as in "N/A (no PMA)".
inline std::optional<std::int64_t> number_in(const std::filesystem::path& file) {
  const std::string line = first_line(file);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number);
  return error == std::errc() && *end == '\0' && number >= 0 ? std::optional(number) : std::nullopt;
}

// The number that a file begins with; otherwise 0.
inline double leading_number(const std::filesystem::path& file) {
  double number = 0;
  std::ifstream(file) >> number;
  return number;
}

// Sorted by name.
inline std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

inline std::string boot_id(const std::filesystem::path& sysroot) {
  return printable(first_line(sysroot / "proc/sys/kernel/random/boot_id"), 64);
}

}  // namespace sanity::inline base
