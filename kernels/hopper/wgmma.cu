// The test of Hopper's own matrix instructions, which read both factors from shared memory. It is built for sm_90a
// alone.
#include "kernels/instruction_tests.cuh"

namespace sanity::kernels {
namespace {

// Each instruction multiplies 64 rows by 32 columns, over 32 bytes of depth.
constexpr int tiles = 8;
constexpr int left_tile_words = 64 * 8;
constexpr int right_tile_words = 32 * 8;
constexpr int wgmma_sums = 16;  // of each thread

// A tile is made of blocks of 8 rows by 16 bytes. Those side by side are 128 bytes apart, and those below each other
// 256. The descriptor counts in 16 bytes.
__device__ std::uint64_t describe_tile(const std::uint32_t* tile) {
  return (__cvta_generic_to_shared(tile) & 0x3ffffU) >> 4U | std::uint64_t{8} << 16U | std::uint64_t{16} << 32U;
}

// In one statement with its wait, so that the compiler cannot touch the sums while the tensor cores have them.
#define SANITY_WGMMA(shape_and_types, options)                                                                      \
  asm volatile(                                                                                                     \
      "{ .reg .pred add; setp.eq.u32 add, 0, 0; wgmma.fence.sync.aligned;"                                          \
      "wgmma.mma_async.sync.aligned." shape_and_types                                                               \
      " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %17, add" options              \
      "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }"                                       \
      : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7]), "+r"(d[8]), \
        "+r"(d[9]), "+r"(d[10]), "+r"(d[11]), "+r"(d[12]), "+r"(d[13]), "+r"(d[14]), "+r"(d[15])                    \
      : "l"(left), "l"(right)                                                                                       \
      : "memory")

template <NumberType type>
struct WgmmaTest {
  static constexpr int rounds = 32;
  static constexpr Instruction instruction() { return {Opcode::wgmma, type}; }

  __device__ static void apply(std::uint64_t left, std::uint64_t right, std::uint32_t* d) {
    if constexpr (type == NumberType::fp8_e4m3) SANITY_WGMMA("m64n32k32.f32.e4m3.e4m3", ", 1, 1");
    if constexpr (type == NumberType::fp8_e5m2) SANITY_WGMMA("m64n32k32.f32.e5m2.e5m2", ", 1, 1");
    if constexpr (type == NumberType::tf32) SANITY_WGMMA("m64n32k8.f32.tf32.tf32", ", 1, 1");
    if constexpr (type == NumberType::fp16) SANITY_WGMMA("m64n32k16.f32.f16.f16", ", 1, 1, 0, 0");
    if constexpr (type == NumberType::bf16) SANITY_WGMMA("m64n32k16.f32.bf16.bf16", ", 1, 1, 0, 0");
    if constexpr (type == NumberType::int8) SANITY_WGMMA("m64n32k32.s32.s8.s8", "");
  }

  template <typename MaybeDefect>
  __device__ static std::uint32_t run(Operands& operands, MaybeDefect& defect, std::uint32_t* shared) {
    std::uint32_t* left = shared;
    std::uint32_t* right = left + tiles * left_tile_words;
    __syncthreads();
    for (int word = threadIdx.x; word < tiles * left_tile_words; word += instruction_test_threads)
      left[word] = operands.a();
    for (int word = threadIdx.x; word < tiles * right_tile_words; word += instruction_test_threads)
      right[word] = operands.b();
    // The tensor cores read shared memory by another way than it was written.
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();

    std::uint32_t d[wgmma_sums];
    for (std::uint32_t& sum : d) sum = operands.c();
    RunningDigest digest;
#pragma unroll 1
    for (int step = 0; step < 2 * tiles * tiles; ++step) {
      const std::uint32_t* tile = left + step / tiles % tiles * left_tile_words;
      __syncwarp();
      apply(describe_tile(tile), describe_tile(right + step % tiles * right_tile_words), d);
      const std::uint32_t operand = tile[threadIdx.x % left_tile_words];
      for (std::uint32_t& sum : d) digest.add(sum = defect(operand, sum));
    }
    return digest.value();
  }
};

}  // namespace

cudaError_t test_wgmma(const InstructionRun& run, cudaStream_t stream) {
  switch (run.instruction.type) {
    case NumberType::fp8_e4m3:
      return launch_test<WgmmaTest<NumberType::fp8_e4m3>>(run, 90, stream);
    case NumberType::fp8_e5m2:
      return launch_test<WgmmaTest<NumberType::fp8_e5m2>>(run, 90, stream);
    case NumberType::tf32:
      return launch_test<WgmmaTest<NumberType::tf32>>(run, 90, stream);
    case NumberType::fp16:
      return launch_test<WgmmaTest<NumberType::fp16>>(run, 90, stream);
    case NumberType::bf16:
      return launch_test<WgmmaTest<NumberType::bf16>>(run, 90, stream);
    case NumberType::int8:
      return launch_test<WgmmaTest<NumberType::int8>>(run, 90, stream);
    default:
      return cudaErrorNotSupported;
  }
}

}  // namespace sanity::kernels
