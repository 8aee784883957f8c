// Whether state_dir and shared_dir are fit for root to use, and by what clock old files in them are removed.
#pragma once

#include "core/config/config.hpp"

namespace sanity::store {

bool is_root_or_slurm(uid_t uid);

// Makes the folder if need be. Throws std::system_error if a user could write there too, and so forge what root reads,
// or lay links for it to follow. Its owner must be root, Slurm's user, or whoever the server maps root to.
void require_guarded(const fs::path& folder);

// Tries state_dir from another process. If it hangs or is not guarded, an empty folder under /run takes its place, so
// that the stage can still check the node and act.
Config with_sound_state_dir(Config config);

struct TrustedTime {
  std::int64_t now = 0;
  bool is_new = false;  // true about once an hour, for one caller
};

// The time by which to remove what is older than `keep`. It follows the clocks of the callers, but one that leaps moves
// it by no more than a tenth of `keep`, and it then catches up at twice the speed. `root`/`stamp` holds it.
TrustedTime trusted_time(const fs::path& root, const std::string& stamp, std::int64_t now, std::chrono::seconds keep);

}  // namespace sanity::store
