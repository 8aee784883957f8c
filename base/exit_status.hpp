// The exit statuses of the commands for people.
#pragma once

#include <csignal>
#include <cstdio>
#include <exception>

#include "base/text.hpp"

namespace sanity::inline base {

constexpr int exit_healthy = 0;
constexpr int exit_unhealthy = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_inconclusive = 3;

// The whole of such a command's main(): an exception becomes a message and a status.
int run_as_command(const auto& command) noexcept {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  try {
    return command();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sanity-check: %s\n", error.what());
    return dynamic_cast<const InputError*>(&error) ? exit_bad_input : exit_inconclusive;
  }
}

}  // namespace sanity::inline base
