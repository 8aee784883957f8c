// The instructions that are tested on every SM.
#pragma once

#include "kernels/number_formats.hpp"

namespace sanity::kernels {

// `shared` is a store to shared memory and a load from it. `wgmma` is Hopper's own matrix instruction.
enum class Opcode : std::uint8_t { fma, cvt, imad, special, shared, mma, wgmma };

struct Instruction {
  Opcode opcode;
  NumberType type;

  constexpr bool multiplies_matrices() const { return opcode == Opcode::mma || opcode == Opcode::wgmma; }
  constexpr NumberFormat operand() const { return format_of(opcode == Opcode::cvt ? NumberType::fp32 : type); }
  constexpr NumberFormat result() const { return format_of(multiplies_matrices() ? accumulator_of(type) : type); }
};

}  // namespace sanity::kernels
