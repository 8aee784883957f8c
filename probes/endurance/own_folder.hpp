#pragma once

#include <sys/types.h>

#include <filesystem>

namespace sanity {

// A new folder that only we can enter. It is removed with its contents when this ends, or the process does.
class OwnFolder {
 public:
  explicit OwnFolder(const std::filesystem::path& parent);
  OwnFolder(const OwnFolder&) = delete;
  OwnFolder& operator=(const OwnFolder&) = delete;
  ~OwnFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  int lifeline_ = -1;
  pid_t janitor_ = 0;
};

// The site's storage_dir, or else the user's home.
std::filesystem::path storage_parent();

}  // namespace sanity
