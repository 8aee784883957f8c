// The steps that run on this node, as the kernel shows them. The controller is not asked.
#pragma once

#include <cstdint>
#include <set>

#include "base/text.hpp"

namespace sanity::slurm {

// The jobs that have one, root's launches among them.
std::set<std::uint32_t> jobs_with_steps(const fs::path& sysroot, const std::string& node);

}  // namespace sanity::slurm
