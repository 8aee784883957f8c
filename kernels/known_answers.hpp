#pragma once

#include <cuda_runtime_api.h>

#include "kernels/known_answer_inputs.hpp"

namespace sanity::kernels {

// Each block fills in one sheet, which is in device memory, on whichever SM it lands. With all the shared memory
// that a block may have, it has that SM to itself.
cudaError_t sit_exam(exam::Sheet* sheets, int blocks, int round, int shared_words, exam::Slip slip,
                     cudaStream_t stream);

}  // namespace sanity::kernels
