#pragma once

#include <cublasLt.h>

#include <string>

#include "probes/cuda/resources.hpp"

namespace sanity {

// Products of square, row-major matrices on cuBLASLt, summed in fp32, by the algorithm that the library prefers.
class Matmul {
 public:
  static constexpr std::size_t workspace_bytes = 32 << 20;

  Matmul(int size, cudaDataType input, cudaDataType output, void* workspace);

  void run(const void* left, const void* right, void* product, cudaStream_t stream) const;
  // The library's version and all of the algorithm that decides the order of summation.
  std::string describe() const;

 private:
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  Layout input_;
  Layout output_;
  cublasLtMatmulAlgo_t algorithm_{};
  void* workspace_;
};

}  // namespace sanity
