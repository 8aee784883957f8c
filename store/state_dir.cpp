#include "store/state_dir.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <fstream>

#include "base/process.hpp"
#include "core/protocol/plugin.hpp"

namespace sanity::store {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds state_dir_patience{5};

// Only a hang matters here. Whoever uses the files deals with errors.
std::string touch_and_read(const fs::path& state_dir) {
  // A frozen file system holds up writers alone.
  if (geteuid() == 0) utimensat(AT_FDCWD, state_dir.c_str(), nullptr, 0);
  std::error_code error;
  for (const fs::path& folder : {state_dir, state_dir / "watch", state_dir / "passes"}) {
    for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
      if (!entry->is_directory(error)) std::ifstream(entry->path()).peek();
    }
  }
  return "";
}

// A user's process cannot leave its step, and one that is stuck there gets the node drained as "Kill task failed". So
// it takes root's word for a hang.
bool answers(const fs::path& state_dir) {
  const fs::path mark = fs::path(run_dir) / "state-dir-hangs";
  std::error_code ignored;
  if (geteuid() != 0 && fs::exists(mark, ignored)) return false;
  if (ask_detached([&] { return touch_and_read(state_dir); }, state_dir_patience)) {
    fs::remove(mark, ignored);
    return true;
  }
  fs::create_directories(mark, ignored);
  return false;
}

}  // namespace

Config with_sound_state_dir(Config config) {
  if (answers(config.state_dir)) return config;
  syslog(LOG_ERR, "%s does not answer", config.state_dir.c_str());
  config.state_dir = fs::path(run_dir) / "state";
  config.state_dir_hangs = true;
  return config;
}

}  // namespace sanity::store
