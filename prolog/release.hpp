#pragma once

#include <cstdint>
#include <string>

// A step must be launched before its credential expires. If an srun's checks take longer, its tasks are launched and
// wait on their nodes (spank/hold.cpp). These run as the job's owner.
namespace sanity::prolog {

// Writes to the plugin for how many seconds a credential lasts.
int say_credential_lifetime();

// Lets the tasks go on, by a step with one task on each of the job's nodes. Returns halt_status if it cannot.
int release_tasks(std::uint32_t job, const std::string& token);

// The task of that step.
int release_tasks_here(const std::string& token);

}  // namespace sanity::prolog
