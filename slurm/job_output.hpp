// A job's output files, while its script is not running. Their paths are the owner's choice, so they are opened with
// the owner's rights alone, by a process that nobody waits for longer than a moment.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "base/text.hpp"

namespace sanity::slurm {

// Fills in sbatch's filename pattern. `values` is by letter; numbers are padded as in %4j.
std::string expand_output_pattern(std::string_view pattern, const std::map<char, std::string>& values);

struct JobOutput {
  std::vector<fs::path> files;  // the standard output, and then the standard error if that is apart
  std::string user;
  uid_t uid = 0;
  gid_t gid = 0;
};

// For good. Throws std::system_error.
void become_owner(const JobOutput& output);

void append_to_output(const JobOutput& output, const std::string& text);

// Slurm empties the files when the job starts again. This copies the end of each to FILE.try1, for restart count 0.
constexpr std::size_t kept_output_bytes = 8 << 20;
void keep_output(const JobOutput& output, int restart);
std::vector<std::string> find_kept_output(const JobOutput& output, int restart);

}  // namespace sanity::slurm
