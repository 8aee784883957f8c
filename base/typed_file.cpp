#include "base/typed_file.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include <fmt/format.h>

namespace sanity::inline base {
namespace {

// Converting a file twice leaves "\r\r\n", which is one line end too.
std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  for (auto at = text.find('\r'); at != std::string_view::npos; at = text.find('\r')) {
    const auto end = std::min(text.find_first_not_of('\r', at), text.size());
    plain.append(text.substr(0, at)).append(text.substr(end).starts_with('\n') ? 0 : end - at, '\n');
    text.remove_prefix(end);
  }
  return plain.append(text);
}

}  // namespace

std::string read_typed_file(const fs::path& file, std::size_t most_mib) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  for (std::array<char, 1 << 14> block; stream;) {
    text.append(block.data(), stream.read(block.data(), block.size()).gcount());
    if (text.size() > most_mib << 20) throw InputError(fmt::format("the file is larger than {} MiB.", most_mib));
  }
  if (!stream.eof()) throw InputError(fmt::format("cannot be read: {}.", std::strerror(errno)));
  if (text.find('\0') != std::string::npos) throw InputError("the file has NUL bytes. Save it as UTF-8.");
  return with_plain_line_ends(std::string_view(text).substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

}  // namespace sanity::inline base
