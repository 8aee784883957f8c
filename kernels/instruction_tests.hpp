// Gives every SM the same hundred million operations of one instruction, and digests each result.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/fault_model.hpp"
#include "kernels/sm_digests.hpp"

namespace sanity::kernels {

struct InstructionRun {
  Instruction instruction;
  std::uint64_t data = 0;  // chooses the operands
  // One for each block, in device memory. With all the shared memory that it may have, a block has its SM to itself.
  SmDigests* digests = nullptr;
  int blocks = 0;
  int shared_bytes = 0;
  PlantedFault fault;
};

// These give cudaErrorNotSupported if the GPU, or our code for it, lacks the instruction.
cudaError_t test_instruction(const InstructionRun& run, cudaStream_t stream);
// Only for compute capability 9.0.
cudaError_t test_wgmma(const InstructionRun& run, cudaStream_t stream);

}  // namespace sanity::kernels
