#include "probes/cuda/matmul.hpp"

#include <fmt/core.h>

namespace sanity {
namespace {

void require_cublas(cublasStatus_t status, std::string_view doing) {
  if (status != CUBLAS_STATUS_SUCCESS) fail_in_library(cublasLtGetStatusName(status), doing);
}

template <typename Owner, typename Create, typename... Arguments>
void create(Owner& owner, Create function, Arguments... arguments) {
  typename Owner::pointer made = nullptr;
  require_cublas(function(&made, arguments...), "the start of cuBLASLt");
  owner.reset(made);
}

template <typename Value>
void prefer(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t key, Value value) {
  require_cublas(cublasLtMatmulPreferenceSetAttribute(preference, key, &value, sizeof value), "the start of cuBLASLt");
}

template <typename Value>
Value attribute(const cublasLtMatmulAlgo_t& algorithm, cublasLtMatmulAlgoConfigAttributes_t key) {
  Value value = 0;
  require_cublas(cublasLtMatmulAlgoConfigGetAttribute(&algorithm, key, &value, sizeof value, nullptr),
                 "the choice of a kernel");
  return value;
}

}  // namespace

Matmul::Matmul(int size, cudaDataType input, cudaDataType output, void* workspace) : workspace_(workspace) {
  create(handle_, cublasLtCreate);
  create(operation_, cublasLtMatmulDescCreate, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  create(input_, cublasLtMatrixLayoutCreate, input, size, size, size);
  create(output_, cublasLtMatrixLayoutCreate, output, size, size, size);

  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
  create(preference, cublasLtMatmulPreferenceCreate);
  prefer(preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
  // Partial sums stay in fp32 and are added in a fixed order, so that repeats give the same bits.
  prefer(preference.get(), CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  require_cublas(cublasLtMatmulAlgoGetHeuristic(handle_.get(), operation_.get(), input_.get(), input_.get(),
                                                output_.get(), output_.get(), preference.get(), 1, &best, &found),
                 "the choice of a kernel");
  if (found == 0) require_cublas(CUBLAS_STATUS_NOT_SUPPORTED, "the choice of a kernel");
  algorithm_ = best.algo;
}

void Matmul::run(const void* left, const void* right, void* product, cudaStream_t stream) const {
  const float one = 1;
  const float zero = 0;
  // cuBLASLt is column-major, and so sees every matrix transposed: the factors change places.
  require_cublas(
      cublasLtMatmul(handle_.get(), operation_.get(), &one, right, input_.get(), left, input_.get(), &zero, product,
                     output_.get(), product, output_.get(), &algorithm_, workspace_, workspace_bytes, stream),
      "a product");
}

std::string Matmul::describe() const {
  std::string text = fmt::format("cuBLASLt {}, algorithm ", cublasLtGetVersion());
  for (const auto key : {CUBLASLT_ALGO_CONFIG_ID, CUBLASLT_ALGO_CONFIG_TILE_ID, CUBLASLT_ALGO_CONFIG_STAGES_ID,
                         CUBLASLT_ALGO_CONFIG_SPLITK_NUM, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME,
                         CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION}) {
    text += fmt::format("{}.", attribute<std::int32_t>(algorithm_, key));
  }
  return text + fmt::format("{}.{}", attribute<std::uint16_t>(algorithm_, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID),
                            attribute<std::uint16_t>(algorithm_, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID));
}

}  // namespace sanity
