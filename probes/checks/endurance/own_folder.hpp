// A new folder that only we can enter. It is removed with its files when this ends, or the process does.
// Whoever can write in the parent can put something else under its name, so all work in it goes through fd().
#pragma once

#include <sys/types.h>

#include "base/descriptor.hpp"

namespace sanity::probes {

class OwnFolder {
 public:
  explicit OwnFolder(const fs::path& parent);
  ~OwnFolder();

  const fs::path& path() const { return path_; }
  int fd() const { return folder_.get(); }

 private:
  fs::path path_;
  Descriptor folder_;
  Pipe lifeline_;
  pid_t janitor_ = 0;
};

// The site's storage_dir, or else the user's home.
fs::path storage_parent();

}  // namespace sanity::probes
