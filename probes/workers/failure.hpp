// The exception by which a probe ends with an outcome.
#pragma once

#include <stdexcept>
#include <string>

#include "core/model/measurement.hpp"

namespace sanity::probes {

// Ends one measurement with this outcome. Any other exception ends it as a checker error.
struct ProbeFailure : std::runtime_error {
  ProbeFailure(Outcome how, const std::string& detail) : std::runtime_error(detail), outcome(how) {}

  Outcome outcome;
};

// What the exception in flight means for a measurement.
inline ProbeFailure current_failure() {
  try {
    throw;
  } catch (const ProbeFailure& failure) {
    return failure;
  } catch (const std::bad_alloc&) {
    return {Outcome::checker_error, "out of host memory"};
  } catch (const std::exception& error) {
    return {Outcome::checker_error, error.what()};
  }
}

}  // namespace sanity::probes
