#include "probes/checks/compute/exact_test.hpp"

#include <fmt/format.h>

#include "kernels/number_names.hpp"
#include "probes/workers/failure.hpp"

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
Follows trace(const ExactTest& test, const ExactRun& run, const Mismatch& first) {
  const auto stays = [&](Move move) {
    const auto again = test.run({run.values, run.data, move});
    return again ? std::optional(again->signature == first.signature) : std::nullopt;
  };
  if (stays(Move::nowhere) == false) return Follows::intermittent;
  const auto at_other_addresses = stays(Move::to_other_addresses);
  if (at_other_addresses == false) return Follows::address;
  // This moves the data to other addresses too, within the same memory.
  const auto on_other_sms = stays(Move::to_other_sms);
  if (on_other_sms == true) return Follows::data;
  return at_other_addresses && on_other_sms ? Follows::sm : Follows::unknown;
}

// SMs do not break alike. A kernel that rounds twice, or takes subnormals for zero, gives this on a healthy GPU.
bool may_be_by_design(const Mismatch& mismatch, Values values, Follows follows) {
  return follows == Follows::data && mismatch.wrong * 1000 >= mismatch.checked &&
         (mismatch.gross == 0 || values == Values::subnormal);
}

void note_wrong(Measurement& measurement, const ExactTest& test, const ExactRun& run, const Mismatch& mismatch,
                Follows follows) {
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
  std::vector<std::string> passed_over;
  for (const Values values : test.values) {
    const ExactRun run{values, kernels::patterns::noise(data, kinds.size() + passed_over.size())};
    const Mismatch mismatch = test.run(run).value();
    if (mismatch.checked != test.elements) {
      measurement.outcome = Outcome::wrong;
      measurement.detail =
          fmt::format("{} of the {} elements of {} were compared", mismatch.checked, test.elements, test.subject);
      return false;
    }
    if (mismatch.wrong == 0) {
      kinds.emplace_back(name_of(values));
      continue;
    }
    const Follows follows = trace(test, run, mismatch);
    if (!may_be_by_design(mismatch, values, follows)) {
      note_wrong(measurement, test, run, mismatch, follows);
      return false;
    }
    passed_over.push_back(
        fmt::format("{}, {} values: all SMs miss the exact result alike", test.subject, name_of(values)));
  }
  if (kinds.empty()) throw ProbeFailure(Outcome::checker_error, passed_over.front());
  add_new(measurement.covered.passed_over, passed_over);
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
