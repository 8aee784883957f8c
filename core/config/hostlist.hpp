// Slurm's lists of hosts, as in gpu[01-04].
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sanity::inline core {

constexpr std::size_t max_hosts = 1 << 17;

// Slurm's bracket syntax, in the order written: "a[01-02,7]b,c" is a01b, a02b, a7b and c. Throws InputError.
std::vector<std::string> expand_hostlist(std::string_view hostlist);

// The reverse, in the order given: n1, n2 and n4 are "n[1-2,4]".
std::string compress_hostlist(const std::vector<std::string>& hosts);

}  // namespace sanity::inline core
