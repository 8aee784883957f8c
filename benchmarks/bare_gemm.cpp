// The yardstick for the gemm check: the same products on the same inputs through cuBLASLt, and nothing else.
//
//   bare-gemm             prints the rate over the check's window, as JSON
//   bare-gemm PRODUCTS    prints the rate of each of that many products, for choosing a window

#include <cublasLt.h>

#include <cmath>
#include <cstdlib>
#include <source_location>
#include <vector>

#include <fmt/format.h>

#include "kernels/matrix.hpp"
#include "probes/checks/compute/gemm_window.hpp"

namespace {

namespace window = sanity::probes::gemm_window;
using sanity::kernels::patterns::Factor;

constexpr std::size_t matrix_bytes = std::size_t{2} * window::size * window::size;
constexpr std::uint64_t workspace_bytes = 32 << 20;

void require(int status, std::source_location where = std::source_location::current()) {
  if (status == 0) return;
  fmt::print(stderr, "bare-gemm: error {} at line {}\n", status, where.line());
  std::exit(1);
}

void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, bytes));
  return memory;
}

void* random_matrix(Factor factor) {
  void* matrix = allocate(matrix_bytes);
  require(sanity::kernels::fill_matrix(matrix, window::size, sanity::kernels::NumberType::bf16,
                                       sanity::kernels::patterns::Inputs::reals, factor, nullptr));
  return matrix;
}

class Loop {
 public:
  Loop() {
    cublasLtMatmulPreference_t preference = nullptr;
    int found = 0;
    require(cublasLtCreate(&handle_));
    require(cublasLtMatmulDescCreate(&operation_, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    require(cublasLtMatrixLayoutCreate(&layout_, CUDA_R_16BF, window::size, window::size, window::size));
    require(cublasLtMatmulPreferenceCreate(&preference));
    require(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                                 sizeof workspace_bytes));
    require(cublasLtMatmulAlgoGetHeuristic(handle_, operation_, layout_, layout_, layout_, layout_, preference, 1,
                                           &best_, &found));
  }

  // Queues the products back to back, and returns the time of their end.
  cudaEvent_t multiply(int products) {
    const float one = 1;
    const float zero = 0;
    for (int product = 0; product < products; ++product) {
      require(cublasLtMatmul(handle_, operation_, &one, b_, layout_, a_, layout_, &zero, c_, layout_, c_, layout_,
                             &best_.algo, scratch_, workspace_bytes, nullptr));
    }
    cudaEvent_t end = nullptr;
    require(cudaEventCreate(&end));
    require(cudaEventRecord(end));
    return end;
  }

 private:
  void* a_ = random_matrix(Factor::a);
  void* b_ = random_matrix(Factor::b);
  void* c_ = allocate(matrix_bytes);
  void* scratch_ = allocate(workspace_bytes);
  cublasLtHandle_t handle_ = nullptr;
  cublasLtMatmulDesc_t operation_ = nullptr;
  cublasLtMatrixLayout_t layout_ = nullptr;
  cublasLtMatmulHeuristicResult_t best_{};
};

double tflops(double seconds) {
  return 2 * std::pow(window::size, 3) / seconds / 1e12;
}

std::vector<double> time_products(long products) {
  Loop loop;
  // The first launch loads the kernel.
  require(cudaEventSynchronize(loop.multiply(1)));
  std::vector<cudaEvent_t> ends{loop.multiply(0)};
  for (; products > 0; --products) ends.push_back(loop.multiply(1));
  require(cudaEventSynchronize(ends.back()));
  std::vector<double> seconds;
  for (std::size_t end = 1; end < ends.size(); ++end) {
    float milliseconds = 0;
    require(cudaEventElapsedTime(&milliseconds, ends[end - 1], ends[end]));
    seconds.push_back(milliseconds / 1e3);
  }
  return seconds;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) {
    for (const double seconds : time_products(std::strtol(argv[1], nullptr, 10)))
      fmt::print("{:.1f}\n", tflops(seconds));
  } else {
    fmt::print("{{\"tflops\": {}}}\n", tflops(window::median_seconds(time_products(window::products))));
  }
}
