// Has NCCL load our library in the tasks of a watched job.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include "base/text.hpp"
#include "core/protocol/plugin.hpp"
#include "core/protocol/rank_memory.hpp"
#include "spank/hooks.hpp"
#include "spank/stage.hpp"

namespace sanity::spank {
namespace {

constexpr const char* profiler_variable = "NCCL_PROFILER_PLUGIN";
constexpr const char* our_profiler = "libnccl-profiler-sanity.so";
// What NCCL loads when the variable is not set.
constexpr const char* default_profiler = "libnccl-profiler.so";
// Holds the id of a job whose script was told what it loses, so that its steps do not say it again. srun passes on a
// name that begins like this even under --export=NONE.
constexpr const char* told_variable = "SLURM_SANITY_CHECK_OWN_PROFILER";

bool is_watched(spank_t spank) {
  return access((job_folder(item(spank, S_JOB_ID)) / watched_file).c_str(), F_OK) == 0;
}

// A step inherits them from its script, and a job from the one that submitted it.
void remove_our_variables(spank_t spank) {
  spank_unsetenv(spank, watch_variable);
  if (std::filesystem::path(job_variable(spank, profiler_variable)).filename() == our_profiler)
    spank_unsetenv(spank, profiler_variable);
}

// The loader's cache holds each library's path as a C string.
std::string default_profiler_in_cache() {
  std::ifstream cache("/etc/ld.so.cache");
  const std::string ending = std::string("/") + default_profiler;
  for (std::string path; std::getline(cache, path, '\0');) {
    if (path.ends_with(ending) && access(path.c_str(), R_OK) == 0) return path;
  }
  return "";
}

// Empty if the job has none.
std::string own_profiler(spank_t spank) {
  if (const std::string named = job_variable(spank, profiler_variable); !named.empty())
    return std::string(profiler_variable) + "=" + named;
  const std::string folders = job_variable(spank, "LD_LIBRARY_PATH") + ":/lib/" SANITY_MULTIARCH
                                                                       ":/usr/lib/" SANITY_MULTIARCH
                                                                       ":/lib64:/usr/lib64:/lib:/usr/lib";
  for (const std::string& folder : split(folders, ":;")) {
    const std::filesystem::path file = std::filesystem::path(folder) / default_profiler;
    if (access(file.c_str(), R_OK) == 0) return file;
  }
  return default_profiler_in_cache();
}

void say_what_is_lost(spank_t spank, const std::string& profiler) {
  const std::string job = std::to_string(item(spank, S_JOB_ID));
  const bool script = is_batch_step(spank);
  if (!script && (item(spank, S_TASK_GLOBAL_ID) != 0 || job_variable(spank, told_variable) == job)) return;
  spank_setenv(spank, told_variable, job.c_str(), 1);
  std::fprintf(stderr,
               "sanity-check: this %s chooses its own NCCL profiler plugin (%s), and NCCL loads only one, so hangs and "
               "stragglers are not watched. Hardware faults still are.\n",
               script ? "job" : "step", profiler.c_str());
}

}  // namespace

void mark_batch_host(spank_t spank) {
  if (!is_batch_step(spank) || !is_watched(spank)) return;
  const std::filesystem::path mark = job_folder(item(spank, S_JOB_ID)) / batch_host_file;
  const int file = open(mark.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
  if (file < 0) {
    slurm_info("sanity-check: cannot create %s: %s", mark.c_str(), std::strerror(errno));
  } else {
    close(file);
  }
}

void offer_profiler(spank_t spank) {
  remove_our_variables(spank);
  if (!is_watched(spank) || (!is_batch_step(spank) && !job_variable(spank, own_step_variable).empty())) return;
  const std::filesystem::path library = installation_prefix() / SANITY_LIB / our_profiler;
  if (access(library.c_str(), R_OK) != 0) return;
  if (const std::string profiler = own_profiler(spank); !profiler.empty()) {
    say_what_is_lost(spank, profiler);
    return;
  }
  spank_setenv(spank, profiler_variable, library.c_str(), 1);
  spank_setenv(spank, watch_variable, std::to_string(item(spank, S_JOB_ID)).c_str(), 1);
}

}  // namespace sanity::spank
