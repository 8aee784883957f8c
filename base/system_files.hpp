// Files of /sys and /proc may be absent, vanish or fail to read. None of that is an error here.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace sanity::inline base {

inline std::string first_line(const fs::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return std::string(trim(line));
}

// Nothing for a file that holds no count, as in "N/A (no PMA)".
inline std::optional<std::int64_t> number_in(const fs::path& file) {
  const std::string line = first_line(file);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), number);
  return error == std::errc() && *end == '\0' && number >= 0 ? std::optional(number) : std::nullopt;
}

// The number that a file begins with; otherwise 0.
inline double leading_number(const fs::path& file) {
  double number = 0;
  std::ifstream(file) >> number;
  return number;
}

// Of a file with lines of "KEY: VALUE", such as meminfo or the record that NVIDIA's driver has of a GPU.
inline std::map<std::string, std::string> values_in(const fs::path& file) {
  std::map<std::string, std::string> values;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (const auto parts = split(line, ":"); parts.size() == 2) values.emplace(parts[0], parts[1]);
  }
  return values;
}

// Sorted by name.
inline std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

inline std::string boot_id(const fs::path& sysroot) {
  return printable(first_line(sysroot / "proc/sys/kernel/random/boot_id"), 64);
}

}  // namespace sanity::inline base
