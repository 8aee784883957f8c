#include <mma.h>

#include "kernels/defect.cuh"
#include "kernels/known_answers.hpp"
#include "kernels/word_pattern.hpp"

namespace sanity::kernels {
namespace {

using namespace known_answers;
namespace wmma = nvcuda::wmma;

// Each warp computes the whole product. Small integers make it exact in any order of summation.
template <typename MaybeDefect>
__device__ std::uint64_t multiply_tiles(void* shared, std::uint64_t round, MaybeDefect& defect) {
  auto* a = static_cast<__half*>(shared);
  __half* b = a + tile * depth;
  float* product = reinterpret_cast<float*>(b + tile * depth) + threadIdx.x / 32 * tile * tile;
  for (int index = threadIdx.x; index < tile * depth; index += threads) {
    a[index] = __int2half_rn(tensor_input(round, patterns::Factor::a, index));
    b[index] = __int2half_rn(tensor_input(round, patterns::Factor::b, index));
  }
  __syncthreads();

  wmma::fragment<wmma::matrix_a, tile, tile, tile, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, tile, tile, tile, __half, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, tile, tile, tile, float> sum;
  wmma::fill_fragment(sum, 0);
#pragma unroll 1
  for (int step = 0; step < repeats * depth; step += tile) {
    wmma::load_matrix_sync(left, a + step % depth, depth);
    wmma::load_matrix_sync(right, b + step % depth * tile, tile);
    wmma::mma_sync(sum, left, right, sum);
    for (float& own : sum.x) own = __uint_as_float(defect(__half_as_ushort(left.x[0]), __float_as_uint(own)));
  }
  wmma::store_matrix_sync(product, sum, tile, wmma::mem_row_major);
  __syncwarp();

  std::uint64_t answer = 0;
  for (int index = threadIdx.x % 32; index < tile * tile; index += 32) {
    answer += patterns::digest_term(patterns::checksum_term(product[index]), index);
  }
  __syncthreads();
  return answer;
}

// A word is read by another thread than wrote it, so that it cannot have stayed in a register.
template <typename MaybeDefect>
__device__ std::uint64_t sweep_shared(std::uint64_t* shared, int words, std::uint64_t round, MaybeDefect& defect) {
  std::uint64_t answer = 0;
  for (int half = 0; half < 2; ++half) {
    const patterns::WordPattern pattern(2 * round + half);
    for (int index = threadIdx.x; index < words; index += threads) shared[index] = pattern.at(index);
    __syncthreads();
    for (int index = threads - 1 - threadIdx.x; index < words; index += threads) {
      answer += patterns::digest_term(defect(pattern.at(index), shared[index]), index);
    }
    __syncthreads();
  }
  return answer;
}

struct SpecialAnswers {
  std::uint64_t identities_held = 0;
  std::uint64_t bits = 0;
};

// These units approximate, so the host cannot know their bits: it knows identities, and other SMs know the bits.
template <typename MaybeDefect>
__device__ SpecialAnswers apply_special_functions(std::uint64_t state, MaybeDefect& defect) {
  SpecialAnswers answers;
  for (int step = 0; step < steps; ++step) {
    state = advance(state);
    const float x = 0.5F + static_cast<float>(state >> 40U) * 0x1p-23F;
    const float root = rsqrtf(x);
    const float inverse = __fdividef(1, x);
    const float logarithm = __logf(x);
    const float power = __expf(logarithm);
    const float sine = __sinf(x);
    const float cosine = __cosf(x);
    const float ones[identities] = {root * root * x, inverse * x, power * inverse, sine * sine + cosine * cosine};
    for (const float one : ones) answers.identities_held += fabsf(one - 1) < 1e-4F ? 1 : 0;
    const float results[] = {root, inverse, logarithm, power, sine, cosine};
    for (const float result : results) answers.bits = absorb(answers.bits, defect(bits_of(x), bits_of(result)));
  }
  return answers;
}

__global__ void answers_kernel(Answers* all_answers, std::uint64_t round, int shared_words, PlantedError planted,
                               const __grid_constant__ PlantedFault fault) {
  extern __shared__ __align__(32) std::uint64_t shared[];
  Answers& answers = all_answers[blockIdx.x];
  const std::uint64_t sm = own_sm();
  const auto hand_in = [&](Unit unit, std::uint64_t answer) {
    if (sm == planted.sm && unit == planted.unit && threadIdx.x == 0) answer ^= planted.bits;
    atomicAdd(as_atomic(&answers.answers[static_cast<int>(unit)]), answer);
  };

  const std::uint64_t state = seed(round, threadIdx.x);
  hand_in(Unit::tensor, with_defect(fault, {Opcode::mma, NumberType::fp16},
                                    [&](auto& defect) { return multiply_tiles(shared, round, defect); }));
  hand_in(Unit::fp32, with_defect(fault, {Opcode::fma, NumberType::fp32},
                                  [&](auto& defect) { return multiply_and_add<float>(state, defect); }));
  hand_in(Unit::fp64, with_defect(fault, {Opcode::fma, NumberType::fp64},
                                  [&](auto& defect) { return multiply_and_add<double>(state, defect); }));
  hand_in(Unit::integer, with_defect(fault, {Opcode::imad, NumberType::int32},
                                     [&](auto& defect) { return shuffle_integers(state, defect); }));
  hand_in(Unit::shared_memory, with_defect(fault, {Opcode::shared, NumberType::int32}, [&](auto& defect) {
            return sweep_shared(shared, shared_words, round, defect);
          }));
  const SpecialAnswers special = with_defect(fault, {Opcode::special, NumberType::fp32},
                                             [&](auto& defect) { return apply_special_functions(state, defect); });
  hand_in(Unit::special, special.identities_held);
  hand_in(Unit::special_bits, special.bits);

  if (threadIdx.x == 0) answers.sm = sm;
  atomicAdd(as_atomic(&answers.threads_done), 1);
}

}  // namespace

cudaError_t compute_answers(Answers* all_answers, int blocks, std::uint64_t round, int shared_words,
                            PlantedError planted, const PlantedFault& fault, cudaStream_t stream) {
  const int shared_bytes = shared_words * 8;
  cudaError_t error = cudaFuncSetAttribute(answers_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  if (error == cudaSuccess) error = cudaMemsetAsync(all_answers, 0, blocks * sizeof *all_answers, stream);
  if (error != cudaSuccess) return error;
  answers_kernel<<<blocks, threads, shared_bytes, stream>>>(all_answers, round, shared_words, planted, fault);
  return cudaGetLastError();
}

}  // namespace sanity::kernels
