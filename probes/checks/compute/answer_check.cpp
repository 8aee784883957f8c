#include "probes/checks/compute/answer_check.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "kernels/fault_model.hpp"
#include "kernels/word_pattern.hpp"
#include "probes/checks/compute/instruction_vote.hpp"

namespace sanity::probes {
namespace {

using namespace kernels::known_answers;

// In the order of Unit.
constexpr std::array<std::string_view, units> unit_names = {
    "tensor cores", "fp32", "fp64", "integer", "shared memory", "special functions", "special functions"};

std::uint64_t tensor_answer(std::uint64_t round) {
  std::uint64_t answer = 0;
  for (int index = 0; index < tile * tile; ++index) {
    std::int64_t sum = 0;
    for (int k = 0; k < depth; ++k) {
      sum += std::int64_t{tensor_input(round, kernels::patterns::Factor::a, index / tile * depth + k)} *
             tensor_input(round, kernels::patterns::Factor::b, k * tile + index % tile);
    }
    answer += kernels::patterns::digest_term(sum * repeats, index);
  }
  return answer * (threads / 32);
}

std::uint64_t shared_memory_answer(std::uint64_t round, int words) {
  std::uint64_t answer = 0;
  for (int half = 0; half < 2; ++half) {
    const kernels::patterns::WordPattern pattern(2 * round + half);
    for (int index = 0; index < words; ++index) answer += kernels::patterns::digest_term(pattern.at(index), index);
  }
  return answer;
}

std::uint64_t over_threads(std::uint64_t round, std::uint64_t (*question)(std::uint64_t, kernels::NoDefect&)) {
  kernels::NoDefect none;
  std::uint64_t answer = 0;
  for (int thread = 0; thread < threads; ++thread) answer += question(seed(round, thread), none);
  return answer;
}

}  // namespace

Answers reference_answers(std::uint64_t round, int shared_words) {
  return {.threads_done = threads,
          .answers = {tensor_answer(round), over_threads(round, multiply_and_add<float>),
                      over_threads(round, multiply_and_add<double>), over_threads(round, shuffle_integers),
                      shared_memory_answer(round, shared_words), std::uint64_t{threads} * steps * identities}};
}

void AnswerCheck::mark(std::span<const Answers> all_answers, Answers model) {
  std::vector<Answers> finished;
  std::ranges::copy_if(all_answers, std::back_inserter(finished),
                       [](const Answers& answers) { return answers.threads_done == threads; });
  unfinished_ += all_answers.size() - finished.size();
  if (finished.empty()) return;
  for (const Answers& answers : finished) covered_.insert(answers.sm);

  for (int unit = 0; unit < units; ++unit) {
    std::map<std::uint64_t, std::size_t> votes;
    for (const Answers& answers : finished) ++votes[answers.answers.at(unit)];
    const std::uint64_t usual = std::ranges::max_element(votes, {}, [](auto vote) { return vote.second; })->first;
    if (static_cast<Unit>(unit) == Unit::special_bits) model.answers.at(unit) = usual;
    if (votes.size() == 1 && usual != model.answers.at(unit)) {
      disputed_.insert(unit_names.at(unit));
      continue;
    }
    for (const Answers& answers : finished) {
      if (answers.answers.at(unit) != model.answers.at(unit)) wrong_[answers.sm].insert(unit_names.at(unit));
    }
  }
}

void AnswerCheck::conclude(Probe& probe, std::size_t sms) const {
  if (!wrong_.empty()) {
    const auto& [sm, wrong_units] = *wrong_.begin();
    const std::string others = wrong_.size() > 1 ? fmt::format(", and {} more of {} SMs", wrong_.size() - 1, sms) : "";
    probe.result.follows = follows_sms(wrong_.size(), sms) ? Follows::sm : Follows::unknown;
    probe.wrong(fmt::format("SM {} in {}{}", sm, join(wrong_units, " and "), others));
  } else if (unfinished_ > 0) {
    probe.wrong(fmt::format("{} blocks did not finish", unfinished_));
  } else if (!disputed_.empty()) {
    // SMs do not break alike, so this is the compiler's doing or the host's.
    probe.end(Outcome::checker_error, "all SMs agree with each other, but not with the host, in " + join(disputed_));
  } else if (covered() < sms) {
    probe.end(Outcome::checker_error, fmt::format("only {} of {} SMs could be reached", covered(), sms));
  } else {
    probe.result.figures = {{"sms", static_cast<double>(covered())}};
    probe.end(Outcome::verified, fmt::format("{} of {} SMs gave the known answers", covered(), sms));
  }
}

}  // namespace sanity::probes
