// Matrix products, through cuBLASLt.
#pragma once

#include <cublasLt.h>

#include <compare>
#include <string>

#include "kernels/number_formats.hpp"
#include "probes/devices/cuda/resources.hpp"

namespace sanity::probes {

// Row-major, as it is stored.
struct MatrixShape {
  int rows = 0;
  int columns = 0;
  kernels::NumberType type = kernels::NumberType::bf16;
  int row_stride = 0;    // 0 if the rows follow each other
  int stack_stride = 0;  // from one matrix of a stack to the next
  bool transposed = false;

  MatrixShape turned() const { return {rows, columns, type, row_stride, stack_stride, !transposed}; }
  auto operator<=>(const MatrixShape&) const = default;
};

struct ProductShape {
  MatrixShape left;
  MatrixShape right;
  MatrixShape product;
  int stacked = 1;
  bool biased = false;

  auto operator<=>(const ProductShape&) const = default;
};

// What is done to a product on its way out: scale * product + addend + bias.
struct Blend {
  float scale = 1;
  const void* addend = nullptr;  // shaped like the product, and perhaps in the same place
  const void* bias = nullptr;    // one row
};

using Cublas = std::shared_ptr<cublasLtContext>;
Cublas open_cublas();

// Products of one shape on cuBLASLt, summed in fp32 or, for fp64 and int8, in fp64 and int32, by the algorithm that the
// library prefers.
class Matmul {
 public:
  static constexpr std::size_t workspace_bytes = 32 << 20;

  // `rank` picks a later one of its algorithms, and wraps around at the number that it offers.
  Matmul(Cublas cublas, const ProductShape& shape, void* workspace, int rank = 0);
  Matmul(int size, kernels::NumberType input, kernels::NumberType output, void* workspace)
      : Matmul(open_cublas(), {{size, size, input}, {size, size, input}, {size, size, output}}, workspace) {}

  const ProductShape& shape() const { return shape_; }

  void run(const void* left, const void* right, void* product, cudaStream_t stream, const Blend& blend = {}) const;
  // All that decides the order of summation, and that with the library's version.
  std::string algorithm() const;
  std::string describe() const;

 private:
  using Layout = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;

  static Layout lay_out(const MatrixShape& shape, int stacked);
  void choose_algorithm(int rank);

  ProductShape shape_;
  Cublas handle_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  Layout left_;
  Layout right_;
  Layout product_;
  cublasLtMatmulAlgo_t algorithm_{};
  Home home_;
  void* scratch_;
};

}  // namespace sanity::probes
