// Compares each SM's answers with the host's and with the other SMs'.
#pragma once

#include <map>
#include <set>
#include <span>

#include "kernels/known_answer_inputs.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

// The host's own answers; it has none for Unit::special_bits.
kernels::known_answers::Answers reference_answers(std::uint64_t round, int shared_words);

// What the sheets of all rounds say of a GPU's SMs.
class AnswerCheck {
 public:
  void mark(std::span<const kernels::known_answers::Answers> all_answers, kernels::known_answers::Answers model);

  std::size_t covered() const { return covered_.size(); }
  void conclude(Probe& probe, std::size_t sms) const;

 private:
  std::set<std::uint64_t> covered_;
  std::map<std::uint64_t, std::set<std::string_view>> wrong_;  // the units, by SM
  std::set<std::string_view> disputed_;                        // where all SMs agree, but not with the host
  std::size_t unfinished_ = 0;
};

}  // namespace sanity::probes
