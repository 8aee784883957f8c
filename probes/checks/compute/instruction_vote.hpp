// Compares each SM's digests of an instruction's results with the other SMs'.
#pragma once

#include <map>
#include <set>
#include <span>

#include "kernels/instruction.hpp"
#include "kernels/sm_digests.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

// Every instruction that some GPU has a test of.
std::vector<kernels::Instruction> tested_instructions();

// Whether so few SMs are wrong that the fault is their own, and not one that any SM may meet.
constexpr bool follows_sms(std::size_t wrong, std::size_t sms) {
  return wrong == 1 || 8 * wrong <= sms;
}

class InstructionVote {
 public:
  explicit InstructionVote(std::size_t sms) : sms_(sms) {}

  // The blocks of one launch. An instruction may be launched again, with the same operands.
  void add(kernels::Instruction instruction, std::span<const kernels::SmDigests> blocks);
  bool has_reached_all(kernels::Instruction instruction) const;

  // For a probe that has passed so far. If nothing is amiss, it only adds what was covered.
  void conclude(Probe& probe) const;

 private:
  struct Tally {
    std::set<std::uint64_t> reached;
    std::map<std::uint64_t, std::set<kernels::Values>> wrong;  // by SM
    std::size_t unfinished = 0;
    bool idle = false;  // other operands gave the same results
  };

  std::size_t sms_;
  std::map<std::string, Tally> by_instruction_;
};

}  // namespace sanity::probes
