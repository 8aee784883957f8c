#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reading /sys and /proc, where any file may be missing or refuse to be read.
namespace sanity::sysroot {

// Empty if it cannot be read.
std::string first_line(const std::filesystem::path& file);
// Decimal, or hexadecimal after "0x".
std::optional<std::int64_t> number(const std::filesystem::path& file);
// What a folder holds under names with this prefix, in order.
std::vector<std::filesystem::path> entries(const std::filesystem::path& folder, std::string_view prefix = "");

std::string boot_id(const std::filesystem::path& root);

}  // namespace sanity::sysroot
