// The test of one kernel against exact arithmetic, on any device, and the search for what a wrong result follows.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "core/model/measurement.hpp"
#include "kernels/mismatch.hpp"

namespace sanity::probes {

enum class Move : std::uint8_t { nowhere, to_other_addresses, to_other_sms };

struct ExactRun {
  kernels::Values values = kernels::Values::uniform;
  std::uint64_t data = 0;  // chooses the numbers
  Move move = Move::nowhere;
};

struct ExactTest {
  std::string subject;  // for people: "the tall fp16 product"
  Coverage covers;      // but for its values; a test of the kernel that the check times covers no type
  std::span<const kernels::Values> values;
  std::uint64_t elements = 0;  // of the result
  // Fills the inputs, runs the kernel and compares. Nothing, if the work cannot be moved that way.
  std::function<std::optional<kernels::Mismatch>(const ExactRun&)> run;
};

std::span<const kernels::Values> all_values();
// For integers, and for sums that must not be rounded.
std::span<const kernels::Values> values_without_exponents();

// Runs the test once for each of its kinds of values, and adds those to what the measurement covers. For a wrong result
// it ends the measurement, and returns false. Values that the library may get wrong by design are passed over, and if
// all are it throws ProbeFailure.
bool passes(const ExactTest& test, std::uint64_t data, Measurement& measurement);

// Ends a measurement whose device gave two results for the same inputs.
void note_unrepeated(Measurement& measurement, const std::string& what);

}  // namespace sanity::probes
