#include "probes/checks/endurance/own_folder.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "core/config/storage_dir.hpp"

namespace sanity::probes {
namespace {

// It empties the folder that it stands in, and rmdir takes nothing but an empty folder. NFS keeps a file for a moment
// after the process that had it open is killed.
constexpr const char* janitor_script = R"(trap '' HUP INT TERM; PATH=/usr/bin:/bin; read -r _
for try in 1 2 3; do find . -mindepth 1 -maxdepth 1 -delete && break; sleep 1; done
exec rmdir -- "$0")";

// A supervisor ends a worker with SIGKILL, so the removing is left to a process that waits for its input to end. The
// signals that end a job are blocked in it. Returns an error number.
int start_janitor(pid_t& janitor, int input, int folder, std::string name) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addfchdir_np(&files, folder);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDOUT_FILENO);
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  std::array<std::string, 3> words{"/bin/sh", "-c", janitor_script};
  std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), name.data()};
  const int error = posix_spawn(&janitor, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

// Returns -1 and sets errno, also if what has the name by now is a link or holds anything.
int open_new_folder(const std::string& name) {
  const int fd = open(name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  std::error_code unseen;
  if (fd < 0 || std::filesystem::is_empty("/proc/self/fd/" + std::to_string(fd), unseen)) return fd;
  close(fd);
  errno = unseen ? unseen.value() : ENOTEMPTY;
  return -1;
}

}  // namespace

OwnFolder::OwnFolder(const std::filesystem::path& parent) {
  std::string name = std::filesystem::absolute(parent) / "sanity-check-storage.XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make a folder in " + parent.string());
  }
  path_ = name;
  fd_ = open_new_folder(name);
  std::array ends{-1, -1};
  const int error =
      fd_ >= 0 && pipe2(ends.data(), O_CLOEXEC) == 0 ? start_janitor(janitor_, ends[0], fd_, name) : errno;
  close(ends[0]);
  lifeline_ = ends[1];
  if (error == 0) return;
  close(lifeline_);
  close(fd_);
  rmdir(name.c_str());
  throw std::system_error(error, std::generic_category(), fd_ < 0 ? "cannot open " + name : "cannot start /bin/sh");
}

OwnFolder::~OwnFolder() {
  close(fd_);
  close(lifeline_);
  waitpid(janitor_, nullptr, 0);
}

std::filesystem::path storage_parent() {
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
