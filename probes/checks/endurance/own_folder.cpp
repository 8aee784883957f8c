#include "probes/checks/endurance/own_folder.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "base/spawn.hpp"
#include "core/config/storage_dir.hpp"

namespace sanity::probes {
namespace {

// It empties the folder that it stands in, and rmdir takes nothing but an empty folder. NFS keeps a file for a moment
// after the process that had it open is killed.
constexpr const char* janitor_script = R"(trap '' HUP INT TERM; PATH=/usr/bin:/bin; read -r _
for try in 1 2 3; do find . -mindepth 1 -maxdepth 1 -delete && break; sleep 1; done
exec rmdir -- "$0")";

// Throws also if what has the name by now is a link or holds anything.
Descriptor open_new_folder(const std::string& name) {
  Descriptor folder(
      checked(open(name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), "cannot open " + name));
  if (fs::is_empty("/proc/self/fd/" + std::to_string(folder.get()))) return folder;
  throw std::system_error(ENOTEMPTY, std::generic_category(), "cannot open " + name);
}

}  // namespace

OwnFolder::OwnFolder(const fs::path& parent) {
  std::string name = fs::absolute(parent) / "sanity-check-storage.XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make a folder in " + parent.string());
  }
  path_ = name;
  try {
    folder_ = open_new_folder(name);
    // A supervisor ends a worker with SIGKILL, so the removing is left to a process that waits for its input to end.
    janitor_ = spawn({.arguments = {"/bin/sh", "-c", janitor_script, name},
                      .descriptors = {{STDIN_FILENO, lifeline_.read_end.get()}},
                      .lifetime = Lifetime::survivor,
                      .folder = folder_.get(),
                      .without_fork = true})
                   .pid;
  } catch (const std::system_error&) {
    rmdir(name.c_str());
    throw;
  }
}

OwnFolder::~OwnFolder() {
  folder_.close();
  lifeline_.write_end.close();
  waitpid(janitor_, nullptr, 0);
}

fs::path storage_parent() {
  const passwd* user = getpwuid(getuid());
  const char* named = std::getenv(storage_dir_variable);
  if (named == nullptr) {
    const char* home = std::getenv("HOME");
    if (home != nullptr && std::string_view(home) != "/") return home;
    if (user == nullptr) throw std::runtime_error("the user has no home; set storage_dir");
    return user->pw_dir;
  }
  std::string folder = named;
  if (const auto place = folder.find("%u"); place != std::string::npos) {
    folder.replace(place, 2, user != nullptr ? user->pw_name : std::to_string(getuid()));
  }
  return folder;
}

}  // namespace sanity::probes
