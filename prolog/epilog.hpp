#pragma once

#include <cstdint>

namespace sanity {

// Root, when a task of the job has failed on this node. An Epilog is not told, and may not ask the controller.
int note_failed_task(std::uint32_t job);

// Root, on every node that a job leaves: compares the passive checks with the prolog's, and drains for what broke.
int run_epilog();

}  // namespace sanity
