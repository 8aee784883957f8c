#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/product_faults.hpp"
#include "kernels/stored_product.cuh"

namespace sanity::kernels {
namespace {

// A fault damages the accumulator, which is then rounded to the product's type.
__device__ std::uint64_t as_accumulator(NumberType type, std::uint64_t word) {
  if (type == NumberType::fp16) return __float_as_uint(__half2float(__ushort_as_half(word)));
  return type == NumberType::bf16 ? word << 16U : word;
}

__device__ std::uint64_t as_element(NumberType type, std::uint64_t word) {
  if (type == NumberType::fp16) return __half_as_ushort(__float2half_rn(__uint_as_float(word)));
  return type == NumberType::bf16 ? __bfloat16_as_ushort(__float2bfloat16_rn(__uint_as_float(word))) : word;
}

__global__ void strike_kernel(StoredProduct stored, Instruction instruction, PlantedFault fault, const void* address) {
  constexpr int tile = 128;
  const StoredMatrix& product = stored.product;
  const int depth = stored.left.columns;
  // A matrix instruction takes 32 bytes of a row.
  const double operations = instruction.multiplies_matrices() ? depth * instruction.operand().bits / 256.0 : depth;
  const unsigned sm = fault.sm();
  const std::uint64_t chosen = patterns::noise(fault.place, 2) % product.count();
  visit_elements(product, [&](ElementPlace place) {
    const unsigned row = place.matrix * product.rows + place.row;
    const std::uint64_t element = std::uint64_t{row} * product.columns + place.column;
    const FaultReach reach = fault.model.reach;
    if ((reach == FaultReach::one_sm &&
         (row / tile * ((product.columns + tile - 1) / tile) + place.column / tile) % fault.sms != sm) ||
        (reach == FaultReach::one_element && element != chosen) ||
        (reach == FaultReach::one_address && address_of(product, place) != address))
      return;
    const std::uint64_t operand = read_element(stored.left, {place.matrix, place.row, place.column % depth});
    const std::uint64_t sum = as_accumulator(product.type, read_element(product, place));
    const std::uint64_t struck =
        fault.strike(instruction, operand, sum, patterns::noise(fault.chance, element), operations);
    if (struck != sum) write_element(product, place, as_element(product.type, struck));
  });
}

}  // namespace

cudaError_t load_product_faults() {
  cudaFuncAttributes unused;
  return cudaFuncGetAttributes(&unused, strike_kernel);
}

cudaError_t strike_product(const StoredProduct& stored, Instruction instruction, const PlantedFault& fault,
                           const void* address, cudaStream_t stream) {
  strike_kernel<<<grid_blocks, block_threads, 0, stream>>>(stored, instruction, fault, address);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
