// Finds the processes of a job that have loaded our library, and maps their memory. It goes through /proc, so no
// container hides one, and the ids are the kernel's word and not the job's.
#pragma once

#include <map>

#include "base/cgroup.hpp"
#include "base/descriptor.hpp"
#include "core/watch/node_report.hpp"
#include "store/running_jobs.hpp"

namespace sanity::daemon {

class RankProcess {
 public:
  // Of the descriptor at that path under /proc. Throws std::runtime_error unless it is sound memory of this release.
  RankProcess(int pid, const fs::path& descriptor);

  // It stays readable when the process has gone.
  const RankMemory& memory() const { return *memory_; }
  ino_t inode() const { return inode_; }
  gid_t group() const { return group_; }
  // A tracer that `is_ours` does not count as stopping it.
  ProcessState state(bool tracer_is_ours);
  bool has_gone() const { return stat_.get() < 0; }
  // Whether it lives on without this memory, as after an exec.
  bool has_let_go() const;

 private:
  struct Unmap {
    void operator()(const RankMemory* memory) const;
  };

  Descriptor stat_;  // it never comes to mean another process with the same id
  fs::path descriptor_;
  Freezer freezer_;
  std::unique_ptr<const RankMemory, Unmap> memory_;
  ino_t inode_ = 0;
  gid_t group_ = 0;
};

using RankProcesses = std::map<int, RankProcess>;  // by pid

// Of the living and of the dead, each.
constexpr std::size_t most_ranks_on_node = 64;

// Adds those that are new, in the place of any dead one with the same id, and returns their ids.
std::vector<int> find_ranks(const store::RunningJob& job, RankProcesses& known);

}  // namespace sanity::daemon
