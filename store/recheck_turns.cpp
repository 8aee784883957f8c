#include "store/recheck_turns.hpp"

#include <fmt/format.h>

#include "store/folders.hpp"
#include "store/job_records.hpp"

namespace sanity::store {

std::optional<fs::path> take_recheck_turn(const fs::path& root, std::uint32_t array, std::int64_t now) {
  require_guarded(root);
  // They are removed with the array's records.
  const fs::path folder = JobRecords(root).folder_of(array);
  fs::create_directories(folder);
  const auto window = std::chrono::seconds(now) / recheck_window;
  for (int turn = 0; turn < rechecks_of_an_array; ++turn) {
    fs::path path = folder / fmt::format("recheck-{}-{}", window, turn);
    // Of all who make a folder at once, one succeeds, even over NFS.
    if (fs::create_directory(path)) return path;
  }
  return std::nullopt;
}

}  // namespace sanity::store
