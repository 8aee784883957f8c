// What the watch of a running job keeps in the job's folder, on the node that gathers it.
#pragma once

#include "core/model/job_pace.hpp"
#include "core/model/stall.hpp"
#include "core/protocol/plugin.hpp"

namespace sanity::store {

class WatchFiles {
 public:
  explicit WatchFiles(std::uint32_t job, const fs::path& root = run_dir) : folder_(job_folder(job, root)) {}

  // These throw std::system_error. Neither makes the folder again once the epilog has removed it.
  void save(const JobPace& pace) const;
  void save(const Stall& stall) const;
  // Nothing on any other node, and for a job that is not watched. The file is renewed every 2 s.
  std::optional<JobPace> pace() const;
  Stall stall() const;

  // It gives the job's whole status to whoever connects. Only the job's owner and root can.
  fs::path socket() const { return folder_ / "watch.socket"; }

 private:
  void write(const char* name, const Json& json) const;

  fs::path folder_;
};

}  // namespace sanity::store
