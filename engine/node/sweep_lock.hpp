// The lock by which an idle sweep gives way to a job.
#pragma once

#include "base/descriptor.hpp"
#include "core/config/config.hpp"

namespace sanity::engine {

// A job ends the whole sweep. A retest ends only the site's scripts, since the sweep itself may have asked for it.
enum class SweepPart : std::uint8_t { whole, scripts };

// Makes a running sweep give up, and waits a moment for it to free the devices.
void push_sweep_aside(const Config& config, SweepPart part = SweepPart::whole);

// Held by a sweep for as long as it runs.
class SweepLock {
 public:
  // Throws std::system_error if another sweep has it.
  explicit SweepLock(const Config& config, SweepPart part = SweepPart::whole);

  bool job_arrives() const;

 private:
  Descriptor sweeping_;
  Descriptor arriving_;
};

}  // namespace sanity::engine
