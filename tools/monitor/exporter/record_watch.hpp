// Notices the records that stages add to state_dir, at a cost that does not grow with the weeks of jobs kept there.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "core/model/record.hpp"

namespace sanity::monitor {

class RecordWatch {
 public:
  explicit RecordWatch(const fs::path& state_dir) : jobs_(state_dir / "jobs") {}

  // Each once, the oldest first. The first call gives those of the latest jobs. A postmortem comes again if it is
  // replaced, since its verdict may have changed.
  std::vector<Record> news(const std::set<std::uint32_t>& running);

 private:
  using Time = fs::file_time_type;

  struct Folder {
    Time written = Time::min();
    Time active = Time::min();
    std::set<fs::path> read;
    std::map<fs::path, std::size_t> postmortems;  // with a hash of the text that was read
  };

  void find_new_jobs();
  void read_new_records(std::uint32_t job, Folder& folder, std::vector<Record>& records) const;

  fs::path jobs_;
  Time listed_ = Time::min();
  std::vector<std::uint32_t> known_;  // sorted
  std::map<std::uint32_t, Folder> watched_;
};

}  // namespace sanity::monitor
