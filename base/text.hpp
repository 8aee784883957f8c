// Splitting, joining and cleaning text, and reading numbers, sizes and times as people type them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sanity::inline base {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

using Lines = std::vector<std::string>;
using Names = std::vector<std::string>;  // of nodes, mostly

// Something that a person typed is wrong. The message is written for them.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
// Parts are trimmed, and empty ones dropped.
std::vector<std::string> split(std::string_view text, std::string_view separators);

template <typename Range>
std::string join(const Range& parts, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& part : parts) {
    text.append(before).append(part);
    before = separator;
  }
  return text;
}

// "1 GPU", "8 GPUs"
std::string counted(std::integral auto count, std::string_view thing) {
  return std::to_string(count).append(" ").append(thing).append(count == 1 ? "" : "s");
}

// One line of printable ASCII, for text that goes into a reason, a log or a terminal.
std::string printable(std::string_view text, std::size_t max_bytes);

// The index of a choice. Case, spaces, hyphens and underscores do not matter.
std::size_t choose(std::string_view what, std::string_view typed, std::span<const std::string_view> choices);

std::int64_t parse_integer(std::string_view typed, std::int64_t min, std::int64_t max);
// A count with an optional binary suffix: 4096, 64M, 1GiB.
std::int64_t parse_size(std::string_view typed, std::int64_t min, std::int64_t max);
constexpr std::chrono::days one_year{365};
// Longer than any warranty.
constexpr std::chrono::days longest_history = 10 * one_year;
// Slurm's time syntax, where a bare number is minutes, or a number with a unit: 90s, 5m, 2h, 1d, 2w, 1y.
std::chrono::seconds parse_duration(std::string_view typed, std::chrono::seconds longest = one_year);

}  // namespace sanity::inline base
