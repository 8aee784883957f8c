#include "base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.hpp"

namespace sanity::inline base {

std::string read_file(const fs::path& file) {
  const std::string trouble = "cannot read " + file.string();
  const Descriptor source(checked(open(file.c_str(), O_RDONLY | O_CLOEXEC), trouble));
  std::string text;
  std::array<char, 1 << 14> block;
  while (const int count = checked(static_cast<int>(read(source.get(), block.data(), block.size())), trouble))
    text.append(block.data(), count);
  return text;
}

std::optional<std::string> read_if_there(const fs::path& file) {
  try {
    return read_file(file);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return std::nullopt;
  }
}

void replace_file(const fs::path& file, std::string_view text, bool sync) {
  const std::string draft = file.string() + "." + std::to_string(getpid());
  fs::create_directories(file.parent_path());
  // Root may be writing in a user's folder, where the draft's name could be a link. O_EXCL follows none.
  unlink(draft.c_str());
  const Descriptor output(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (output.get() < 0 || !write_all(output.get(), std::string(text) + '\n') || (sync && fsync(output.get()) != 0)) {
    const int cause = errno;
    unlink(draft.c_str());
    throw std::system_error(cause, std::generic_category(), "cannot write " + file.string());
  }
  fs::rename(draft, file);
  if (sync) fsync(Descriptor(open(file.parent_path().c_str(), O_RDONLY | O_CLOEXEC)).get());
}

}  // namespace sanity::inline base
