#include "base/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>

namespace sanity::inline base {

Descriptor open_private(const fs::path& file) {
  fs::create_directories(file.parent_path());
  return Descriptor(
      checked(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600), "cannot open " + file.string()));
}

FileLock::FileLock(Descriptor file, const WaitLimit& limit) {
  for (; flock(file.get(), LOCK_EX | LOCK_NB) != 0; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (errno != EWOULDBLOCK || limit.has_passed()) return;
    limit.tick();
  }
  file_ = std::move(file);
}

}  // namespace sanity::inline base
