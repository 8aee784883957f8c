#include "base/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <system_error>

namespace sanity::inline base {

std::string read_file(const std::filesystem::path& file) {
  const std::ifstream stream(file);
  if (!stream) throw std::system_error(errno, std::generic_category(), "cannot read " + file.string());
  std::ostringstream text;
  text << stream.rdbuf();
  return text.str();
}

void replace_file(const std::filesystem::path& file, std::string_view text) {
  const std::string draft = file.string() + "." + std::to_string(getpid());
  std::filesystem::create_directories(file.parent_path());
  // Root may be writing in a user's folder, where the draft's name could be a link. "x" follows none.
  unlink(draft.c_str());
  std::FILE* stream = std::fopen(draft.c_str(), "wxe");
  const std::string line = std::string(text) + '\n';
  const bool written = stream && std::fwrite(line.data(), 1, line.size(), stream) == line.size();
  if (!stream || std::fclose(stream) != 0 || !written) {
    const int cause = errno;
    unlink(draft.c_str());
    throw std::system_error(cause, std::generic_category(), "cannot write " + file.string());
  }
  std::filesystem::rename(draft, file);
}

void require_guarded(const std::filesystem::path& folder) {
  using std::filesystem::perms;
  std::filesystem::create_directories(folder);
  if ((std::filesystem::status(folder).permissions() & (perms::group_write | perms::others_write)) != perms::none) {
    throw std::system_error(EPERM, std::generic_category(),
                            folder.string() + " is not used, since others than its owner can write to it");
  }
}

}  // namespace sanity::inline base
