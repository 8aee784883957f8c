// The Python frames of a process, from py-spy.
#pragma once

#include <optional>

#include "daemon/signs/owner.hpp"

namespace sanity::daemon {

std::optional<fs::path> find_py_spy();

// Replaces this process with py-spy, run as the owner. It stops no thread. Throws std::system_error.
[[noreturn]] void become_py_spy(const fs::path& program, pid_t pid, const RankOwner& owner);

// The main thread's, from what py-spy printed. Throws std::exception on anything malformed.
Lines python_frames_in(std::string_view output);

}  // namespace sanity::daemon
