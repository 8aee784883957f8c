// The faults of each node that the site has been told of, so that it is not told again for every job that meets them.
// `root` is shared_dir, or else state_dir. These throw std::system_error.
#pragma once

#include <set>
#include <string>

#include "core/model/record.hpp"

namespace sanity::notify {

// Forgets the faults that the record shows to be gone, and enters its own. Returns whether it tells of a node that had
// none or a lesser one, of a drain, or of a failure that no node answers for.
bool enter_faults(const fs::path& root, const Record& record);

// Takes back what this stage of this try has entered, since nobody heard of it.
void withdraw_faults(const fs::path& root, const Record& record, const std::set<std::string>& nodes);

struct LastDrain {
  std::string reason;  // empty if it is not known
  bool drill = false;
};

// For a record of a resume, a repair or a remedy: whatever fails after it is news.
LastDrain start_afresh(const fs::path& root, const Record& record);

}  // namespace sanity::notify
