// What the watch of a job hands to `stage watched`, and what that answers with its exit status.
#pragma once

#include <sys/wait.h>

#include "core/protocol/json.hpp"

namespace sanity::inline core {

struct WatchMessage {
  int restart = 0;
  Lines lines;  // for the job's output. With none, Slurm is only asked whether it has suspended the job.
  Stall stall;  // if it has a kind, the try is to be ended
};

SANITY_DECLARE_JSON(WatchMessage)

enum class Delivery : std::uint8_t {
  failed = 2,
  told = 20,
  suspended = 21,
  // The try was to be ended, but may not be: not at all, or not while the brake is on.
  left_running = 22,
  postponed = 23,
  over = 24,  // it has been ended, by us or otherwise
};

inline Delivery delivery_of(int status) {
  const auto said = static_cast<Delivery>(WIFEXITED(status) ? WEXITSTATUS(status) : 0);
  return said >= Delivery::told && said <= Delivery::over ? said : Delivery::failed;
}

}  // namespace sanity::inline core
