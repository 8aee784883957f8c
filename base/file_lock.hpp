// An exclusive lock on a file, which the kernel releases if its holder is killed.
#pragma once

#include "base/descriptor.hpp"

namespace sanity::inline base {

// Makes it, if it is missing, such that no user can open it and hold a lock on it. Throws std::system_error.
Descriptor open_private(const fs::path& file);

class FileLock {
 public:
  FileLock() = default;
  FileLock(Descriptor file, const WaitLimit& limit);
  FileLock(const fs::path& file, std::chrono::seconds patience)
      : FileLock(open_private(file), {Clock::now() + patience}) {}

  bool held() const { return file_.get() >= 0; }

 private:
  Descriptor file_;
};

}  // namespace sanity::inline base
