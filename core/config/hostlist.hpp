// Slurm's lists of hosts, as in gpu[01-04].
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sanity::inline core {

constexpr std::size_t max_hosts = 1 << 17;

// Slurm's bracket syntax, in the order written: "a[01-02,7]b,c" is a01b, a02b, a7b and c. Throws InputError.
std::vector<std::string> expand_hostlist(std::string_view hostlist);

}  // namespace sanity::inline core
