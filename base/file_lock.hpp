#pragma once

#include <chrono>
#include <filesystem>

namespace sanity::inline base {

// The kernel releases it if its holder is killed.
class FileLock {
 public:
  // Throws std::system_error if the file cannot be made.
  FileLock(const std::filesystem::path& file, std::chrono::seconds patience);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  bool held() const { return held_; }

 private:
  int descriptor_;
  bool held_ = false;
};

// Makes it, if it is missing, such that no user can open it and hold a lock on it. Throws std::system_error.
int open_private(const std::filesystem::path& file);

}  // namespace sanity::inline base
