// Plants a fault model in a product that the library has made.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/fault_model.hpp"
#include "kernels/stored_product.hpp"

namespace sanity::kernels {

// As load_faults.
cudaError_t load_product_faults();

// We cannot get inside the library's kernels. So an element stands for all the operations of its sum, one of its row's
// factors for their operands, and tiles of 128 by 128 are taken to go to the SMs in turn.
// `instruction` is what the kernel is built on, and `address` the word of FaultReach::one_address.
cudaError_t strike_product(const StoredProduct& stored, Instruction instruction, const PlantedFault& fault,
                           const void* address, cudaStream_t stream);

}  // namespace sanity::kernels
