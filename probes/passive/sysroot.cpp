#include "probes/passive/sysroot.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "core/text.hpp"

namespace sanity::sysroot {

std::string first_line(const std::filesystem::path& file) {
  std::ifstream input(file);
  std::string line;
  std::getline(input, line);
  return std::string(trim(line));
}

std::optional<std::int64_t> number(const std::filesystem::path& file) {
  const std::string text = first_line(file);
  const bool hexadecimal = text.starts_with("0x");
  std::int64_t value = 0;
  const auto parsed =
      std::from_chars(text.data() + (hexadecimal ? 2 : 0), text.data() + text.size(), value, hexadecimal ? 16 : 10);
  return parsed.ec == std::errc() ? std::optional(value) : std::nullopt;
}

std::vector<std::filesystem::path> entries(const std::filesystem::path& folder, std::string_view prefix) {
  std::vector<std::filesystem::path> found;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    if (entry.path().filename().string().starts_with(prefix)) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

std::string boot_id(const std::filesystem::path& root) {
  return first_line(root / "proc/sys/kernel/random/boot_id");
}

}  // namespace sanity::sysroot
