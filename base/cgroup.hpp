// The control groups in which Slurm confines a step. `root` is where /proc and the groups' mounts are looked for.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace sanity::inline base {

// For root. Takes this process out of its step's groups, and gives it every CPU; outside a step it does nothing.
// Slurm then neither kills it nor waits for it, so it must end by itself. Throws std::system_error.
void leave_step();

// The same for a process that can do its work regardless. It logs a failure, and does nothing unless it is root's.
bool try_to_leave_step();

// Goes on in a child that has left the step. This process stays behind, so that Slurm can still kill both, and exits
// when the child does. Throws std::system_error.
void continue_outside_step();

// The groups that leave_step() joins, one for each hierarchy in which a step confines this process.
std::vector<std::filesystem::path> groups_outside_step(const std::filesystem::path& root);

// Where Slurm tracks a job by its groups, it suspends the job by freezing them, which no process's state shows.
class Freezer {
 public:
  Freezer(const std::filesystem::path& root, int pid);

  bool is_frozen() const;

 private:
  std::vector<std::filesystem::path> files_;
};

// How much more this process and its children may allocate before the kernel kills one. Nothing, if no limit is set.
std::optional<std::int64_t> memory_headroom_bytes(const std::filesystem::path& root);

}  // namespace sanity::inline base
