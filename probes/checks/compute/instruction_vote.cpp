#include "probes/checks/compute/instruction_vote.hpp"

#include <fmt/format.h>

#include "kernels/number_names.hpp"

namespace sanity::probes {
namespace {

using kernels::Values;

std::string describe_values(const std::set<Values>& kinds) {
  if (kinds.size() == kernels::kinds_of_values) return "any";
  std::vector<std::string_view> words;
  words.reserve(kinds.size());
  for (const Values kind : kinds) words.push_back(name_of(kind));
  return join(words, " and ");
}

}  // namespace

std::vector<kernels::Instruction> tested_instructions() {
  using enum kernels::NumberType;
  using enum kernels::Opcode;
  std::vector<kernels::Instruction> all = {{fma, fp16}, {fma, bf16},   {fma, fp32},     {fma, fp64},     {cvt, fp16},
                                           {cvt, bf16}, {imad, int32}, {special, fp32}, {shared, int32}, {mma, fp64}};
  for (const auto type : {fp8_e4m3, fp8_e5m2, tf32, fp16, bf16, int8})
    all.insert(all.end(), {{mma, type}, {wgmma, type}});
  return all;
}

void InstructionVote::add(kernels::Instruction instruction, std::span<const kernels::SmDigests> blocks) {
  Tally& tally = by_instruction_[describe(instruction)];
  std::vector<kernels::SmDigests> finished;
  std::ranges::copy_if(blocks, std::back_inserter(finished),
                       [](const auto& block) { return block.threads_done == kernels::instruction_test_threads; });
  tally.unfinished += blocks.size() - finished.size();
  if (finished.empty()) return;

  std::set<std::uint64_t> usual_digests;
  for (int kind = 0; kind < kernels::kinds_of_values; ++kind) {
    std::map<std::uint64_t, std::size_t> votes;
    for (const kernels::SmDigests& block : finished) ++votes[block.by_values.at(kind)];
    const std::uint64_t usual = std::ranges::max_element(votes, {}, [](auto vote) { return vote.second; })->first;
    tally.idle = !usual_digests.insert(usual).second || tally.idle;
    for (const kernels::SmDigests& block : finished) {
      tally.reached.insert(block.sm);
      if (block.by_values.at(kind) != usual) tally.wrong[block.sm].insert(static_cast<Values>(kind));
    }
  }
}

bool InstructionVote::has_reached_all(kernels::Instruction instruction) const {
  const auto tally = by_instruction_.find(describe(instruction));
  return tally != by_instruction_.end() && tally->second.reached.size() >= sms_;
}

void InstructionVote::conclude(Probe& probe) const {
  for (const auto& [name, tally] : by_instruction_) {
    if (tally.wrong.empty() && tally.unfinished == 0) continue;
    probe.result.failed_test = name;
    if (tally.wrong.empty()) {
      probe.wrong(fmt::format("{} blocks of {} did not finish", tally.unfinished, name));
      return;
    }
    const auto& [sm, kinds] = *tally.wrong.begin();
    const std::size_t others = tally.wrong.size() - 1;
    probe.result.follows = follows_sms(tally.wrong.size(), sms_) ? Follows::sm : Follows::intermittent;
    probe.wrong(fmt::format("SM {} in {}, with {} values{}", sm, name, describe_values(kinds),
                            others > 0 ? fmt::format(", and {} more of {} SMs", others, sms_) : ""));
    return;
  }
  Coverage covered;
  for (const auto& [name, tally] : by_instruction_) {
    if (tally.idle || tally.reached.size() < sms_) {
      probe.end(Outcome::checker_error, tally.idle ? name + " gave the same results for other operands"
                                                   : fmt::format("only {} of {} SMs could be reached with {}",
                                                                 tally.reached.size(), sms_, name));
      return;
    }
    covered.instructions.push_back(name);
  }
  for (const std::string_view kind : names(Values())) covered.values.emplace_back(kind);
  probe.result.covered = std::move(covered);
  probe.result.figures["instructions"] = static_cast<double>(by_instruction_.size());
}

}  // namespace sanity::probes
