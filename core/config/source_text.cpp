#include "core/config/source_text.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>
#include <set>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/typed_file.hpp"

namespace sanity::inline core {
namespace {

constexpr std::string_view word_letters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_*.+-@";

// libconfig keeps only the low 32 bits of a whole number, or 64 if an L follows: 4294967297 would be 1.
bool would_wrap(std::string_view word) {
  const bool negative = word.starts_with('-');
  if (negative || word.starts_with('+')) word.remove_prefix(1);
  const bool hex = word.starts_with("0x") || word.starts_with("0X");
  if (hex) word.remove_prefix(2);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, hex ? 16 : 10);
  const std::string_view rest = word.substr(end - word.data());
  if (!hex && rest.find_first_of(".eE") == 0) return false;
  const std::uint64_t most =
      rest.starts_with('L') ? std::numeric_limits<std::int64_t>::max() : std::numeric_limits<std::int32_t>::max();
  return error == std::errc::result_out_of_range || value > most + (negative ? 1 : 0);
}

// Of the comment, text in quotes, word or single sign with which `rest` begins. npos if it is never closed.
std::size_t token_size(std::string_view rest) {
  if (rest.starts_with('#') || rest.starts_with("//")) return std::min(rest.find('\n'), rest.size());
  if (rest.starts_with("/*")) {
    const auto end = rest.find("*/", 2);
    return end == std::string_view::npos ? end : end + 2;
  }
  if (!rest.starts_with('"')) return std::clamp<std::size_t>(rest.find_first_not_of(word_letters), 1, rest.size());
  for (std::size_t at = 1; at < rest.size(); at += rest[at] == '\\' ? 2 : 1) {
    if (rest[at] == '"') return at + 1;
  }
  return std::string_view::npos;
}

// Returns the names after @include.
Names check_tokens(std::string_view text) {
  Names included;
  std::string_view earlier;
  for (std::string_view rest = text; !rest.empty();) {
    const auto line = [&] { return 1 + std::ranges::count(text.substr(0, text.size() - rest.size()), '\n'); };
    const std::size_t size = token_size(rest);
    // libconfig would drop the rest of the file.
    if (size == std::string_view::npos)
      throw InputError(fmt::format("{}: a {} is never closed.", line(), rest[0] == '"' ? "quotation mark" : "comment"));
    const std::string_view token = rest.substr(0, size);
    if (would_wrap(token))
      throw InputError(fmt::format("{}: {} is out of the range of every key.", line(), printable(token, 40)));
    if (earlier == "@include" && token.starts_with('"')) included.emplace_back(token.substr(1, size - 2));
    if (!trim(token).empty()) earlier = token;
    rest.remove_prefix(size);
  }
  return included;
}

std::string read_text_after_name(const fs::path& file) {
  try {
    return read_typed_file(file);
  } catch (const InputError& error) {
    throw InputError(fmt::format(" {}", error.what()));
  }
}

// libconfig reads such a file itself, so it can only be refused, and not mended.
Names check_included(const fs::path& file) {
  try {
    const std::string text = read_text_after_name(file);
    if (const std::string saved = read_file(file); std::ranges::count(saved, '\n') != std::ranges::count(text, '\n'))
      throw InputError(" its lines end in CR alone. Save it with LF, or put it among the drop-ins.");
    return check_tokens(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format(" in {}:{}", file.string(), error.what()));
  }
}

}  // namespace

std::string read_config_text(const fs::path& file, const fs::path& folder) {
  std::string text = read_text_after_name(file);
  std::set<fs::path> seen;
  for (Names names = check_tokens(text); !names.empty();) {
    const fs::path name = names.back();
    names.pop_back();
    // Before release 1.7, libconfig looks for an absolute name in the folder too. It reports a missing file itself.
    for (const fs::path& included : {folder / name, folder / name.relative_path()}) {
      std::error_code absent;
      if (fs::exists(included, absent) && seen.insert(included).second)
        std::ranges::move(check_included(included), std::back_inserter(names));
    }
  }
  return text;
}

}  // namespace sanity::inline core
