#include "daemon/ranks/rank_processes.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/system_files.hpp"
#include "slurm/commands.hpp"

namespace sanity::daemon {
namespace {

// The fields of /proc/PID/stat that follow the name, which may itself hold anything.
struct ProcessStat {
  char state = 0;
  int parent = 0;
  bool is_exiting = false;
  std::uint64_t started = 0;
};

std::optional<ProcessStat> read_stat(int file) {
  std::array<char, 1024> text{};
  if (pread(file, text.data(), text.size() - 1, 0) <= 0) return {};
  const std::string_view line = text.data();
  const Lines fields = split(line.substr(line.rfind(')') + 1), " ");
  if (fields.size() < 20) return {};
  constexpr unsigned exiting_flag = 0x4;
  return {{fields[0][0], static_cast<int>(slurm::number(fields[1])), (slurm::number(fields[6]) & exiting_flag) != 0,
           std::strtoull(fields[19].c_str(), nullptr, 10)}};
}

Descriptor open_stat(int pid) {
  return Descriptor(open(fmt::format("/proc/{}/stat", pid).c_str(), O_RDONLY | O_CLOEXEC));
}

std::string link_of(const fs::path& path) {
  std::error_code gone;
  return fs::read_symlink(path, gone);
}

// Where nodes are namespaces of one machine, as in a test cluster, their jobs' ids can be the same. A container may
// have a network of its own, but whatever started it has the node's.
bool is_on_this_node(int pid) {
  const std::string ours = link_of("/proc/self/ns/net");
  for (int depth = 0; pid > 0 && depth < 100; ++depth) {
    if (link_of(fmt::format("/proc/{}/ns/net", pid)) == ours) return true;
    pid = read_stat(open_stat(pid).get()).value_or(ProcessStat()).parent;
  }
  return false;
}

struct Candidate {
  std::uint64_t started = 0;
  int pid = 0;
  fs::path descriptor;

  auto operator<=>(const Candidate&) const = default;
};

void add_candidates(const store::RunningJob& job, int pid, std::vector<Candidate>& candidates) {
  const fs::path folder = fmt::format("/proc/{}", pid);
  const std::string of_job = fmt::format("/memfd:{}{} (deleted)", rank_memory_name, job.id);
  std::error_code error;
  // A process can have a million.
  int left = 20'000;
  for (fs::directory_iterator entry(folder / "fd", error), end; !error && entry != end && --left > 0;
       entry.increment(error)) {
    if (link_of(entry->path()) != of_job || !is_on_this_node(pid)) continue;
    if (const auto stat = read_stat(open_stat(pid).get())) candidates.push_back({stat->started, pid, entry->path()});
  }
}

}  // namespace

void RankProcess::Unmap::operator()(const RankMemory* memory) const {
  munmap(const_cast<RankMemory*>(memory), sizeof(RankMemory));
}

RankProcess::RankProcess(int pid, const fs::path& descriptor)
    : stat_(open_stat(pid)), descriptor_(descriptor), freezer_("/", pid) {
  // The job may have put a device or a pipe there by now, and even opening one of those can act on it.
  const Descriptor path(checked(open(descriptor.c_str(), O_PATH | O_CLOEXEC), "cannot find a rank's memory"));
  struct stat status{};
  checked(fstat(path.get(), &status), "cannot find a rank's memory");
  if (!S_ISREG(status.st_mode) || status.st_blksize > 65'536)
    throw std::runtime_error("a rank's memory is of another kind");
  const Descriptor file(
      checked(open(fmt::format("/proc/self/fd/{}", path.get()).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC),
              "cannot open a rank's memory"));
  // Memory that could shrink would kill its reader.
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || lseek(file.get(), 0, SEEK_END) < off_t{sizeof(RankMemory)})
    throw std::runtime_error("a rank's memory is not sealed");
  void* mapped = mmap(nullptr, sizeof(RankMemory), PROT_READ, MAP_SHARED, file.get(), 0);
  checked(mapped == MAP_FAILED ? -1 : 0, "cannot map a rank's memory");
  memory_.reset(static_cast<const RankMemory*>(mapped));
  if (memory_->format != rank_memory_format) throw std::runtime_error("a rank's memory is of another release");
  inode_ = status.st_ino;
  group_ = status.st_gid;
}

ProcessState RankProcess::state(bool tracer_is_ours) {
  const auto stat = read_stat(stat_.get());
  // A process with a GPU can take seconds to end.
  if (!stat || stat->is_exiting) {
    stat_.close();
    return ProcessState::gone;
  }
  const bool is_stopped = stat->state == 'T' || (stat->state == 't' && !tracer_is_ours);
  return is_stopped || (stat->state != 'R' && freezer_.is_frozen()) ? ProcessState::stopped : ProcessState::running;
}

bool RankProcess::has_let_go() const {
  struct stat status{};
  if (has_gone() || (stat(descriptor_.c_str(), &status) == 0 && status.st_ino == inode_)) return false;
  // One that is exiting closes its descriptors too.
  const auto now = read_stat(stat_.get());
  return now && !now->is_exiting;
}

std::vector<int> find_ranks(const store::RunningJob& job, RankProcesses& known) {
  std::vector<Candidate> candidates;
  for (const fs::path& folder : entries_of("/proc")) {
    const auto pid = static_cast<int>(slurm::number(folder.filename()));
    struct stat status{};
    const bool is_known = known.contains(pid) && !known.at(pid).has_gone();
    if (pid > 0 && !is_known && stat(folder.c_str(), &status) == 0 && status.st_uid == job.uid)
      add_candidates(job, pid, candidates);
  }
  // A data loader's workers inherit the descriptor of their rank, which started before them.
  std::ranges::sort(candidates);
  auto room =
      std::ssize(known) - std::ranges::count_if(known, [](const auto& entry) { return entry.second.has_gone(); });
  room = static_cast<std::ptrdiff_t>(most_ranks_on_node) - room;
  std::vector<int> found;
  for (const Candidate& candidate : candidates) {
    if (std::ssize(found) >= room) break;
    try {
      RankProcess process(candidate.pid, candidate.descriptor);
      const auto has_it = [&](const auto& entry) { return entry.second.inode() == process.inode(); };
      if (std::ranges::any_of(known, has_it) || std::ranges::count(found, candidate.pid) > 0) continue;
      known.insert_or_assign(candidate.pid, std::move(process));
      found.push_back(candidate.pid);
    } catch (const std::runtime_error&) {
      // It is still being made, or else its rank stays unwatched, which the job's status says.
      continue;
    }
  }
  return found;
}

}  // namespace sanity::daemon
