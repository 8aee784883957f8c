// A process's frames in the kernel and in native code, and whether it waits for its GPU.
#pragma once

#include <functional>

#include "core/model/rank_signs.hpp"
#include "daemon/signs/owner.hpp"

namespace sanity::daemon {

// For a process of its own, which may hang and ends up as the owner. It tells all that it knows before each slow step.
void take_native_stack(pid_t pid, const RankOwner& owner, const std::function<void(const Stack&)>& tell);

}  // namespace sanity::daemon
