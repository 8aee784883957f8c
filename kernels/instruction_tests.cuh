// The kernel that the tests of all instructions share.
#pragma once

#include "kernels/defect.cuh"
#include "kernels/instruction_tests.hpp"
#include "kernels/operands.hpp"

namespace sanity::kernels {

// It costs two instructions, and is a bijection of each result, so that one wrong result always shows.
class RunningDigest {
 public:
  __device__ void add(std::uint32_t result) { value_ = __funnelshift_l(value_, value_, 7) + result; }
  __device__ void add(std::uint64_t result) {
    add(static_cast<std::uint32_t>(result));
    add(static_cast<std::uint32_t>(result >> 32U));
  }
  __device__ std::uint32_t value() const { return value_; }

 private:
  std::uint32_t value_ = 0;
};

// A Test has `instruction()`, `rounds`, and `run(operands, defect, shared)`, which does one round and returns its
// digest.
template <typename Test>
__global__ __launch_bounds__(instruction_test_threads,
                             1) void instruction_kernel(SmDigests* all, std::uint64_t data,
                                                        const __grid_constant__ PlantedFault fault) {
  extern __shared__ __align__(128) std::uint32_t operand_memory[];
  SmDigests& own = all[blockIdx.x];
  with_defect(fault, Test::instruction(), [&](auto& defect) {
#pragma unroll 1
    for (int values = 0; values < kinds_of_values; ++values) {
      std::uint64_t digest = 0;
#pragma unroll 1
      for (int round = 0; round < Test::rounds; ++round) {
        Operands operands(Test::instruction(), static_cast<Values>(values),
                          patterns::noise(data, values * Test::rounds + round), threadIdx.x);
        digest = patterns::digest_term(digest ^ Test::run(operands, defect, operand_memory), threadIdx.x);
      }
      atomicAdd(as_atomic(&own.by_values[values]), digest);
    }
  });
  if (threadIdx.x == 0) own.sm = own_sm();
  atomicAdd(as_atomic(&own.threads_done), 1);
}

// `since` is the first architecture that has the instruction, as in 80 for Ampere.
template <typename Test>
cudaError_t launch_test(const InstructionRun& run, int since, cudaStream_t stream) {
  const auto kernel = instruction_kernel<Test>;
  cudaFuncAttributes built{};
  cudaError_t error = cudaFuncGetAttributes(&built, kernel);
  if (error == cudaSuccess && built.ptxVersion < since) return cudaErrorNotSupported;
  if (error == cudaSuccess)
    error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, run.shared_bytes);
  if (error == cudaSuccess) error = cudaMemsetAsync(run.digests, 0, run.blocks * sizeof(SmDigests), stream);
  if (error != cudaSuccess) return error;
  kernel<<<run.blocks, instruction_test_threads, run.shared_bytes, stream>>>(run.digests, run.data, run.fault);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
