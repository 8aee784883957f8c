#include "slurm/local_steps.hpp"

#include <sys/stat.h>

#include <charconv>
#include <fstream>

namespace sanity::slurm {
namespace {

// Anyone can name a socket as slurmstepd does. Its folder proves nothing: Debian gives that to the user slurm.
bool is_roots_socket(const std::string& path) {
  struct stat socket{};
  return lstat(path.c_str(), &socket) == 0 && S_ISSOCK(socket.st_mode) && socket.st_uid == 0;
}

}  // namespace

std::set<std::uint32_t> jobs_with_steps(const fs::path& sysroot, const std::string& node) {
  // Each step's slurmstepd listens at SlurmdSpoolDir/NODE_JOB.STEP.
  const std::string prefix = "/" + node + "_";
  std::set<std::uint32_t> jobs;
  std::ifstream sockets(sysroot / "proc/net/unix");
  for (std::string line; std::getline(sockets, line);) {
    const auto name = line.rfind(prefix);
    if (name == std::string::npos) continue;
    std::uint32_t job = 0;
    const auto [end, error] = std::from_chars(line.data() + name + prefix.size(), line.data() + line.size(), job);
    if (error == std::errc() && *end == '.' && is_roots_socket(line.substr(line.find('/')))) jobs.insert(job);
  }
  return jobs;
}

}  // namespace sanity::slurm
