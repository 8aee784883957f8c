#include "probes/checks/compute/exact_test.hpp"

#include <fmt/format.h>

#include "probes/checks/compute/number_names.hpp"

namespace sanity::probes {
namespace {

using kernels::Mismatch;
using kernels::Values;

constexpr std::array every_kind{Values::uniform,       Values::dense,        Values::sparse,
                                Values::wide_operands, Values::wide_results, Values::subnormal};

// In the order of Follows.
constexpr auto follows_words = std::to_array<std::string_view>(
    {"", "; it does not repeat", "; it follows an SM", "; it follows an address", "; it follows the data"});

// Each step changes one thing, and asks whether the same elements of the data are still wrong.
Follows trace(const ExactTest& test, ExactRun run, const Mismatch& first) {
  for (const auto& [move, if_changed] :
       {std::pair(Move::nowhere, Follows::intermittent), std::pair(Move::to_other_addresses, Follows::address),
        std::pair(Move::to_other_sms, Follows::sm)}) {
    run.move = move;
    const auto again = test.run(run);
    if (!again) return Follows::unknown;
    if (again->signature != first.signature) return if_changed;
  }
  return Follows::data;
}

// SMs do not break alike. A kernel that rounds twice, or takes subnormals for zero, gives this on a healthy GPU.
bool may_be_by_design(const Mismatch& mismatch, Values values, Follows follows) {
  return follows == Follows::data && mismatch.wrong * 1000 >= mismatch.checked &&
         (mismatch.gross == 0 || values == Values::subnormal);
}

void end_with(Measurement& measurement, const ExactTest& test, const ExactRun& run, const Mismatch& mismatch) {
  const Follows follows = trace(test, run, mismatch);
  if (may_be_by_design(mismatch, run.values, follows)) {
    measurement.outcome = Outcome::checker_error;
    measurement.detail = fmt::format("{}, {} values: all SMs miss the exact result alike, as a library may by design",
                                     test.subject, name_of(run.values));
    return;
  }
  const std::string others = mismatch.wrong > 1 ? fmt::format(", and {} more", mismatch.wrong - 1) : "";
  measurement.outcome = Outcome::wrong;
  measurement.follows = follows;
  measurement.failed_test = test.covers.types.empty() ? "" : test.covers.types.front();
  measurement.detail = fmt::format("{}, {} values: element ({}, {}) is {:.9g}, not {:.9g}{}{}", test.subject,
                                   name_of(run.values), mismatch.row, mismatch.column, mismatch.found,
                                   mismatch.expected, others, follows_words.at(static_cast<std::size_t>(follows)));
}

void add_new(std::vector<std::string>& names, const std::vector<std::string>& more) {
  for (const std::string& name : more) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
}

}  // namespace

std::span<const Values> all_values() {
  return every_kind;
}

std::span<const Values> values_without_exponents() {
  return all_values().first(3);
}

bool passes(const ExactTest& test, std::uint64_t data, Measurement& measurement) {
  std::vector<std::string> kinds;
  for (const Values values : test.values) {
    const ExactRun run{values, kernels::patterns::noise(data, kinds.size())};
    const Mismatch mismatch = test.run(run).value();
    if (mismatch.checked != test.elements) {
      measurement.outcome = Outcome::wrong;
      measurement.detail =
          fmt::format("{} of the {} elements of {} were compared", mismatch.checked, test.elements, test.subject);
      return false;
    }
    if (mismatch.wrong > 0) {
      end_with(measurement, test, run, mismatch);
      return false;
    }
    kinds.emplace_back(name_of(values));
  }
  add_new(measurement.covered.values, kinds);
  for (const auto names : {&Coverage::types, &Coverage::shapes, &Coverage::algorithms})
    add_new(measurement.covered.*names, test.covers.*names);
  return true;
}

void note_unrepeated(Measurement& measurement, const std::string& what) {
  measurement.outcome = Outcome::wrong;
  measurement.follows = Follows::intermittent;
  measurement.detail = what;
}

}  // namespace sanity::probes
