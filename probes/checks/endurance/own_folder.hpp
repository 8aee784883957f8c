#pragma once

#include <sys/types.h>

#include <filesystem>
#include "base/descriptor.hpp"

namespace sanity::probes {

// A new folder that only we can enter. It is removed with its files when this ends, or the process does.
// Whoever can write in the parent can put something else under its name, so all work in it goes through fd().
class OwnFolder {
 public:
  explicit OwnFolder(const std::filesystem::path& parent);
  OwnFolder(const OwnFolder&) = delete;
  OwnFolder& operator=(const OwnFolder&) = delete;
  ~OwnFolder();

  const std::filesystem::path& path() const { return path_; }
  int fd() const { return folder_.get(); }

 private:
  std::filesystem::path path_;
  Descriptor folder_;
  Pipe lifeline_;
  pid_t janitor_ = 0;
};

// The site's storage_dir, or else the user's home.
std::filesystem::path storage_parent();

}  // namespace sanity::probes
