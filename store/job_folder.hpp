// What the stages of one try of a job hand to each other on a node. It is kept in memory, under /run, from the prolog
// to the epilog, so that neither a full or hanging state_dir nor a configuration saved meanwhile blinds a later stage.
// Root writes it, and a failure to do so is only logged.
#pragma once

#include "base/file_lock.hpp"
#include "core/model/aftermath.hpp"
#include "core/model/record.hpp"

namespace sanity::store {

enum class Mark : std::uint8_t {
  task_failed,
  task_killed,  // by SIGTERM or SIGKILL
  reviewed,     // root has been here to find out why the job failed
  struck,       // the daemon has told the job's owner of a fault
  watched,      // see watched_file
  batch_host,   // see batch_host_file
  straggled,    // a rank here kept the others waiting, and its hardware is in doubt
};
SANITY_NAMES(Mark, "task-failed", "task-killed", "reviewed", "struck", watched_file, batch_host_file, "straggled")

class JobFolder {
 public:
  explicit JobFolder(std::uint32_t job, const fs::path& root = run_dir) : job_(job), path_(job_folder(job, root)) {}

  // The prolog's first deed: an empty folder, which shows that it ran.
  void begin() const;
  bool exists() const { return fs::exists(path_); }
  void clear() const;
  // The same, at the end of a try. While the site's configuration is broken, the job's copy stays for the notifier and
  // the history writer, which may not have read it yet.
  void retire() const;

  void save(const Record& prolog) const;
  // Of the try that is running.
  std::optional<Record> prolog_record() const;

  void save(const Config& config) const;
  // The site's configuration; if that has been broken since the job's prolog, the one that the prolog had.
  Config config() const;

  // While this is set, the plugin starts none of the job's tasks on this node, whatever has become of Slurm or of us.
  void set_refusal(bool refused) const;
  bool is_refused() const { return fs::exists(path_ / refusal_file); }

  // A task or the script failed on this node. An Epilog is not told, and may not ask the controller.
  void note_failed_task() const { set(Mark::task_failed); }
  bool has_failed_task(const Config& config) const;
  // Only the latest are kept, since a job may have a million steps.
  void note_failure(const TaskFailure& failure) const;
  std::vector<TaskFailure> failures() const;

  // The job's other nodes that have stopped answering, and have been dealt with.
  Names silent_nodes() const;
  void set_silent_nodes(const Names& nodes) const;

  void set(Mark mark) const;
  bool has(Mark mark) const { return fs::exists(path_ / name_of(mark)); }
  // Held by root's agent while it tests the job's devices, and by the epilog before it lets them go.
  FileLock lock_devices(std::chrono::seconds patience) const { return {path_ / "confirm.lock", patience}; }

 private:
  std::uint32_t job_;
  fs::path path_;
};

}  // namespace sanity::store
