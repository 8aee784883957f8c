// sacct's answers about months that are over, in the user's own cache folder. sacct and slurmdbd take some 25 us for
// each job, which for a year of a large cluster is ten times all our other work.
#pragma once

#include <optional>
#include <string>

#include "base/text.hpp"

namespace sanity::slurm {

// $XDG_CACHE_HOME/sanity-check, or ~/.cache/sanity-check; empty if the user has no home.
fs::path own_cache_folder();

// A cache that cannot be used only costs time, so nothing is thrown.
class SacctCache {
 public:
  SacctCache() = default;  // keeps nothing
  // `source` is any text that tells clusters and queries apart.
  SacctCache(fs::path folder, const std::string& source);

  std::optional<std::string> find(std::int64_t window_start) const;
  void keep(std::int64_t window_start, const std::string& answer) const;
  void forget(std::int64_t window_start) const;

 private:
  bool is_private() const;
  fs::path file_of(std::int64_t window_start) const;

  fs::path folder_;
  std::size_t source_ = 0;
};

}  // namespace sanity::slurm
