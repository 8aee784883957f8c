// Writes to the output file of a job whose script never starts.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "base/text.hpp"

namespace sanity::slurm {

// Fills in sbatch's filename pattern. `values` is by letter; numbers are padded as in %4j.
std::string expand_output_pattern(std::string_view pattern, const std::map<char, std::string>& values);

// The path is the owner's choice, so it is opened with the owner's rights alone, by a process that nobody waits for
// longer than a moment.
void append_as_owner(const fs::path& file, const std::string& text, const std::string& user, uid_t uid, gid_t gid);

}  // namespace sanity::slurm
