#include "probes/devices/cuda/matmul.hpp"

#include <array>
#include <vector>

#include <fmt/format.h>

#include "probes/devices/cuda/cublas.hpp"

namespace sanity::probes {
namespace {

using kernels::NumberType;

// In the order of NumberType.
constexpr std::array library_types{CUDA_R_8F_E4M3, CUDA_R_8F_E5M2, CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF,
                                   CUDA_R_8I,      CUDA_R_32F,     CUDA_R_64F, CUDA_R_32I};

cudaDataType library_type(NumberType type) {
  return library_types.at(static_cast<std::size_t>(type));
}

cublasComputeType_t arithmetic_for(NumberType type) {
  if (type == NumberType::tf32) return CUBLAS_COMPUTE_32F_FAST_TF32;
  if (type == NumberType::int8) return CUBLAS_COMPUTE_32I;
  return type == NumberType::fp64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

// The library takes a factor in the type of its sums.
class ScaleFactor {
 public:
  explicit ScaleFactor(float value) : single_(value), double_(value), whole_(static_cast<std::int32_t>(value)) {}

  const void* for_product_of(NumberType type) const {
    if (type == NumberType::int8) return &whole_;
    return type == NumberType::fp64 ? static_cast<const void*>(&double_) : &single_;
  }

 private:
  float single_;
  double double_;
  std::int32_t whole_;
};

void require_cublas(cublasStatus_t status, std::string_view doing) {
  if (status != CUBLAS_STATUS_SUCCESS) fail_in_library(SANITY_CUBLAS(cublasLtGetStatusName)(status), doing);
}

template <typename Object, typename Create, typename... Arguments>
std::shared_ptr<Object> create(cublasStatus_t (*destroy)(Object*), Create function, Arguments... arguments) {
  Object* made = nullptr;
  require_cublas(function(&made, arguments...), "the start of cuBLASLt");
  return {made, destroy};
}

template <typename Value>
void prefer(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t key, Value value) {
  require_cublas(SANITY_CUBLAS(cublasLtMatmulPreferenceSetAttribute)(preference, key, &value, sizeof value),
                 "the start of cuBLASLt");
}

template <typename Value>
void configure(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t key, Value value) {
  require_cublas(
      SANITY_CUBLAS(cublasLtMatmulDescSetAttribute)(operation, key, static_cast<const void*>(&value), sizeof value),
      "a product");
}

template <typename Value>
void arrange(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t key, Value value) {
  require_cublas(SANITY_CUBLAS(cublasLtMatrixLayoutSetAttribute)(layout, key, &value, sizeof value),
                 "the start of cuBLASLt");
}

template <typename Value>
Value attribute(const cublasLtMatmulAlgo_t& algorithm, cublasLtMatmulAlgoConfigAttributes_t key) {
  Value value = 0;
  require_cublas(SANITY_CUBLAS(cublasLtMatmulAlgoConfigGetAttribute)(&algorithm, key, &value, sizeof value, nullptr),
                 "the choice of a kernel");
  return value;
}

}  // namespace

Cublas open_cublas() {
  return create(SANITY_CUBLAS(cublasLtDestroy), SANITY_CUBLAS(cublasLtCreate));
}

// cuBLASLt is column-major, and so sees every matrix transposed: the factors change places.
Matmul::Layout Matmul::lay_out(const MatrixShape& shape, int stacked) {
  Layout layout = create(SANITY_CUBLAS(cublasLtMatrixLayoutDestroy), SANITY_CUBLAS(cublasLtMatrixLayoutCreate),
                         library_type(shape.type), shape.columns, shape.rows,
                         shape.row_stride > 0 ? shape.row_stride : shape.columns);
  if (stacked == 1) return layout;
  arrange(layout.get(), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, std::int32_t{stacked});
  arrange(layout.get(), CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{shape.stack_stride});
  return layout;
}

Matmul::Matmul(Cublas cublas, const ProductShape& shape, void* workspace, int rank)
    : shape_(shape),
      handle_(std::move(cublas)),
      left_(lay_out(shape.left, shape.stacked)),
      right_(lay_out(shape.right, shape.stacked)),
      product_(lay_out(shape.product, shape.stacked)),
      scratch_(workspace) {
  operation_ = create(SANITY_CUBLAS(cublasLtMatmulDescDestroy), SANITY_CUBLAS(cublasLtMatmulDescCreate),
                      arithmetic_for(shape.left.type), library_type(kernels::accumulator_of(shape.left.type)));
  if (shape.right.transposed) configure(operation_.get(), CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{CUBLAS_OP_T});
  if (shape.left.transposed) configure(operation_.get(), CUBLASLT_MATMUL_DESC_TRANSB, std::int32_t{CUBLAS_OP_T});
  if (shape.biased) configure(operation_.get(), CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{CUBLASLT_EPILOGUE_BIAS});
  choose_algorithm(rank);
}

void Matmul::choose_algorithm(int rank) {
  const auto preference =
      create(SANITY_CUBLAS(cublasLtMatmulPreferenceDestroy), SANITY_CUBLAS(cublasLtMatmulPreferenceCreate));
  prefer(preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
  // Partial sums stay in fp32 and are added in a fixed order, so that repeats give the same bits.
  prefer(preference.get(), CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  // A stack may begin in the middle of another's row.
  for (const auto key : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                         CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    if (shape_.stacked > 1) prefer(preference.get(), key, std::uint32_t{16});
  }
  std::vector<cublasLtMatmulHeuristicResult_t> best(rank + 1);
  int found = 0;
  const cublasStatus_t status = SANITY_CUBLAS(cublasLtMatmulAlgoGetHeuristic)(
      handle_.get(), operation_.get(), right_.get(), left_.get(), product_.get(), product_.get(), preference.get(),
      rank + 1, best.data(), &found);
  require_cublas(status, "the choice of a kernel");
  if (found == 0) require_cublas(CUBLAS_STATUS_NOT_SUPPORTED, "the choice of a kernel");
  algorithm_ = best.at(rank % found).algo;
}

void Matmul::run(const void* left, const void* right, void* product, cudaStream_t stream, const Blend& blend) const {
  home_.require_current("a plan of cuBLASLt");
  const ScaleFactor scale(blend.scale);
  const ScaleFactor kept(blend.addend != nullptr ? 1 : 0);
  if (blend.bias != nullptr) configure(operation_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, blend.bias);
  require_cublas(
      SANITY_CUBLAS(cublasLtMatmul)(handle_.get(), operation_.get(), scale.for_product_of(shape_.left.type), right,
                                    right_.get(), left, left_.get(), kept.for_product_of(shape_.left.type),
                                    blend.addend != nullptr ? blend.addend : product, product_.get(), product,
                                    product_.get(), &algorithm_, scratch_, workspace_bytes, stream),
      "a product");
}

std::string Matmul::describe() const {
  return fmt::format("cuBLASLt {}, algorithm {}", SANITY_CUBLAS(cublasLtGetVersion)(), algorithm());
}

std::string Matmul::algorithm() const {
  std::string text;
  for (const auto key : {CUBLASLT_ALGO_CONFIG_ID, CUBLASLT_ALGO_CONFIG_TILE_ID, CUBLASLT_ALGO_CONFIG_STAGES_ID,
                         CUBLASLT_ALGO_CONFIG_SPLITK_NUM, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME,
                         CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION}) {
    text += fmt::format("{}.", attribute<std::int32_t>(algorithm_, key));
  }
  return text + fmt::format("{}.{}", attribute<std::uint16_t>(algorithm_, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID),
                            attribute<std::uint16_t>(algorithm_, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID));
}

}  // namespace sanity::probes
