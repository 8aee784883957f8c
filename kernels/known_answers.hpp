// The kernel of the known-answer test.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/fault_model.hpp"
#include "kernels/known_answer_inputs.hpp"

namespace sanity::kernels {

// Each block fills in one Answers, which is in device memory, on whichever SM it lands. With all the shared memory
// that a block may have, it has that SM to itself.
cudaError_t compute_answers(known_answers::Answers* all_answers, int blocks, std::uint64_t round, int shared_words,
                            known_answers::PlantedError planted, const PlantedFault& fault, cudaStream_t stream);

}  // namespace sanity::kernels
