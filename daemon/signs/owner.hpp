// The user whose process is looked at, and whose rights are all that its files and memory are parsed with.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/text.hpp"

namespace sanity::daemon {

struct RankOwner {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

// `task` is the folder of a process or a thread in /proc. False also for a set-user-ID program, and for any other
// that the kernel keeps its own user from reading.
bool belongs_to(const fs::path& task, uid_t uid);

// From the process, since a directory server may not answer.
std::vector<gid_t> groups_of(const fs::path& task);

// For good, and with no capability left. Root's own job is looked at as root. Throws std::system_error.
void take_rights_of(const RankOwner& owner);

}  // namespace sanity::daemon
