// The names of number types, kinds of values and instructions, as findings and the history have them.
// It is for the host alone: the kernels are C++17.
#pragma once

#include <string>

#include "base/names.hpp"
#include "kernels/instruction.hpp"

namespace sanity::kernels {

SANITY_NAMES(NumberType, "fp8-e4m3", "fp8-e5m2", "tf32", "fp16", "bf16", "int8", "fp32", "fp64", "int32")
SANITY_NAMES(Values, "uniform", "dense", "sparse", "wide-operand", "wide-result", "subnormal")
SANITY_NAMES(Opcode, "fma", "cvt", "imad", "special", "shared", "mma", "wgmma")

// "bf16 wgmma"
inline std::string describe(Instruction instruction) {
  return std::string(name_of(instruction.type)).append(" ").append(name_of(instruction.opcode));
}

}  // namespace sanity::kernels
