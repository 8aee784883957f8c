#pragma once

#include <cstdint>

#include "core/config/request.hpp"

// What slurmd tells a Prolog or an Epilog.
namespace sanity::slurm {

// Room for their calls to Slurm. They end themselves after it, before Slurm would drain the node for their lateness.
constexpr unsigned enforcing_seconds = 240;

// How long they may overrun limits.prolog_budget while they measure, or take to read the configuration.
constexpr unsigned overrun_seconds = 15;

// Throws InputError if the variable is not set: 0 would be root's uid.
std::uint32_t slurmd_number(const char* name);

// The owner can forge the request. A bad one counts as none, so that it does not switch the site's own checks off.
Request slurmd_request();

}  // namespace sanity::slurm
