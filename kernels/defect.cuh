// Plants a fault model in the instructions of our own kernels, on the SM that really runs them.
#pragma once

#include "kernels/fault_model.hpp"
#include "kernels/grid.cuh"

namespace sanity::kernels {

__device__ inline std::uint64_t own_sm() {
  std::uint32_t sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  return sm;
}

// Out of line, since a kernel has hundreds of calls.
__device__ __noinline__ inline std::uint64_t strike_result(const PlantedFault& fault, Instruction instruction,
                                                           std::uint64_t operand, std::uint64_t result,
                                                           std::uint64_t dice) {
  return fault.strike(instruction, operand, result, dice);
}

class Defect {
 public:
  __device__ Defect(const PlantedFault& fault, Instruction instruction)
      : fault_(fault),
        instruction_(instruction),
        dice_(patterns::noise(fault.chance, grid_index())),
        likely_(static_cast<std::uint64_t>(0x1p53 / fault.model.one_in)) {}

  // What becomes of the result of one operation.
  template <typename Word>
  __device__ Word operator()(std::uint64_t operand, Word result) {
    dice_ = dice_ * 6364136223846793005U + 1442695040888963407U;
    return dice_ >> 11U > likely_ ? result : strike_result(fault_, instruction_, operand, result, dice_);
  }

 private:
  const PlantedFault& fault_;
  Instruction instruction_;
  std::uint64_t dice_;
  std::uint64_t likely_;
};

// Calls `work` with what every result of the instruction must pass through. Without a drill that is no code at all.
// The kernel must take `fault` as __grid_constant__. CUDA 12 would otherwise copy it, and for GPUs before Blackwell it
// packs the one-byte fields of that copy as if there were no padding between them.
template <typename Work>
__device__ auto with_defect(const PlantedFault& fault, Instruction instruction, Work work) {
  if (fault.active && fault.model.lies_in(instruction) &&
      (fault.model.reach == FaultReach::every_sm || own_sm() == fault.sm())) {
    Defect defect(fault, instruction);
    return work(defect);
  }
  NoDefect none;
  return work(none);
}

}  // namespace sanity::kernels
