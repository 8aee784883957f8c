#include "base/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

namespace sanity::inline base {

int open_private(const std::filesystem::path& file) {
  std::filesystem::create_directories(file.parent_path());
  const int descriptor = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot open " + file.string());
  return descriptor;
}

FileLock::FileLock(const std::filesystem::path& file, std::chrono::seconds patience) : descriptor_(open_private(file)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
    if (std::chrono::steady_clock::now() >= deadline) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  held_ = true;
}

FileLock::~FileLock() {
  close(descriptor_);
}

}  // namespace sanity::inline base
