// What the stages of one try of a job hand to each other on a node. It is kept in memory, under /run, from the prolog
// to the epilog, so that neither a full or hanging state_dir nor a configuration saved meanwhile blinds a later stage.
// Root writes it, and a failure to do so is only logged.
#pragma once

#include "core/model/record.hpp"

namespace sanity::store {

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
  void note_failed_task() const;
  bool has_failed_task(const Config& config) const;

 private:
  std::uint32_t job_;
  fs::path path_;
};

}  // namespace sanity::store
