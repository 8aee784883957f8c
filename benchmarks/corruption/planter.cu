// Corrupts one element in every product of one of cuBLASLt's kernels, from outside the checks. It is preloaded into a
// worker, and shares no code with it.
//
//   PLANT="KERNEL ELEMENT BIT"   kernels are numbered as they first run; the other two wrap around, the bit below the
//   sign PLANT_LOG=FILE               gets a line for each kernel
#include <cublasLt.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace {

template <typename Value>
Value read(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t key) {
  Value value = 0;
  cublasLtMatrixLayoutGetAttribute(layout, key, &value, sizeof value, nullptr);
  return value;
}

struct Layout {
  explicit Layout(cublasLtMatrixLayout_t layout)
      : type(read<std::uint32_t>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE)),
        rows(read<std::uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS)),
        columns(read<std::uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS)),
        stride(read<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD)) {}

  int bytes() const {
    if (type == CUDA_R_64F) return 8;
    return type == CUDA_R_16F || type == CUDA_R_16BF ? 2 : 4;
  }

  std::uint32_t type;
  std::uint64_t rows;
  std::uint64_t columns;
  std::uint64_t stride;
};

std::string name_kernel(cublasLtMatmulDesc_t operation, std::initializer_list<Layout> layouts) {
  std::ostringstream name;
  for (const Layout& layout : layouts)
    name << layout.rows << 'x' << layout.columns << '/' << layout.stride << " of type " << layout.type << ", ";
  for (const auto key : {CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, CUBLASLT_MATMUL_DESC_TRANSA, CUBLASLT_MATMUL_DESC_TRANSB,
                         CUBLASLT_MATMUL_DESC_EPILOGUE}) {
    std::int32_t value = 0;
    cublasLtMatmulDescGetAttribute(operation, key, &value, sizeof value, nullptr);
    name << value << ' ';
  }
  return name.str();
}

long number_kernel(const std::string& name) {
  static std::mutex mutex;
  static std::vector<std::string> seen;
  const std::scoped_lock lock(mutex);
  const auto number = static_cast<std::size_t>(std::find(seen.begin(), seen.end(), name) - seen.begin());
  if (number == seen.size()) {
    seen.push_back(name);
    std::ofstream(std::getenv("PLANT_LOG"), std::ios::app) << name << '\n';
  }
  return static_cast<long>(number);
}

__global__ void flip(unsigned char* element, unsigned bit) {
  element[bit / 8] ^= 1U << bit % 8;
}

cublasStatus_t multiply_wrongly(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                                const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                                cublasLtMatrixLayout_t b_layout, const void* beta, const void* c,
                                cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                                const cublasLtMatmulAlgo_t* algorithm, void* workspace, std::size_t workspace_bytes,
                                cudaStream_t stream) {
  const cublasStatus_t status = cublasLtMatmul(handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d,
                                               d_layout, algorithm, workspace, workspace_bytes, stream);
  long kernel = -1;
  std::uint64_t element = 0;
  unsigned bit = 0;
  std::istringstream(std::getenv("PLANT")) >> kernel >> element >> bit;
  const Layout product(d_layout);
  if (number_kernel(name_kernel(operation, {Layout(a_layout), Layout(b_layout), product})) != kernel) return status;
  const std::uint64_t offset = element / product.rows % product.columns * product.stride + element % product.rows;
  flip<<<1, 1, 0, stream>>>(static_cast<unsigned char*>(d) + offset * product.bytes(), bit % (8 * product.bytes() - 1));
  return status;
}

}  // namespace

// The workers ask for the library's functions by name.
extern "C" void* dlsym(void* library, const char* name) noexcept {
  static auto* const real = reinterpret_cast<decltype(dlsym)*>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
  return std::string_view(name) == "cublasLtMatmul" ? reinterpret_cast<void*>(multiply_wrongly) : real(library, name);
}
