#include <type_traits>

#include "kernels/instruction_tests.cuh"

// The compiler of CUDA 12.4 is the first that knows mma for FP8.
#define SANITY_KNOWS_FP8_MMA (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204)

namespace sanity::kernels {
namespace {

template <NumberType type>
using Register = std::conditional_t<type == NumberType::fp64, std::uint64_t, std::uint32_t>;

// The assembly is volatile, so that the compiler neither picks another instruction nor leaves one out.
template <Opcode opcode, NumberType type>
struct ScalarTest {
  using Word = Register<type>;
  static constexpr int rounds = 48;
  static constexpr Instruction instruction() { return {opcode, type}; }

#define SANITY_SCALAR(text, size) asm volatile(text : "=" size(d) : size(a), size(b), size(c))

  // `step` is below 64.
  __device__ static Word apply(Word a, Word b, Word c, int step, std::uint32_t* shared) {
    Word d = 0;
    if constexpr (opcode == Opcode::shared) {
      // Another lane reads what this one wrote.
      volatile std::uint32_t* line = shared + step % 16 * instruction_test_threads;
      line[threadIdx.x] = a ^ b ^ c;
      __syncwarp();
      d = line[threadIdx.x ^ (1 + step % 31)];
    } else if constexpr (opcode == Opcode::special || opcode == Opcode::cvt) {
      // These have no three operands, so the others vary the first one's last bits.
      a ^= (b ^ c) & 0xffffU;
      if constexpr (opcode == Opcode::special) {
        if (step % 4 == 0) SANITY_SCALAR("ex2.approx.f32 %0, %1;", "r");
        if (step % 4 == 1) SANITY_SCALAR("rcp.approx.ftz.f32 %0, %1;", "r");
        if (step % 4 == 2) SANITY_SCALAR("{ .reg .f32 x; abs.f32 x, %1; rsqrt.approx.f32 %0, x; }", "r");
        if (step % 4 == 3) SANITY_SCALAR("{ .reg .f32 x; abs.f32 x, %1; lg2.approx.f32 %0, x; }", "r");
      }
#if __CUDA_ARCH__ >= 800
      if constexpr (type == NumberType::fp16) SANITY_SCALAR("cvt.rn.f16x2.f32 %0, %2, %1;", "r");
      if constexpr (type == NumberType::bf16) SANITY_SCALAR("cvt.rn.bf16x2.f32 %0, %2, %1;", "r");
    } else if constexpr (type == NumberType::bf16) {
      SANITY_SCALAR("fma.rn.bf16x2 %0, %1, %2, %3;", "r");
#endif
    } else if constexpr (type == NumberType::fp16) {
      SANITY_SCALAR("fma.rn.f16x2 %0, %1, %2, %3;", "r");
    } else if constexpr (type == NumberType::fp32) {
      SANITY_SCALAR("fma.rn.f32 %0, %1, %2, %3;", "r");
    } else if constexpr (type == NumberType::fp64) {
      SANITY_SCALAR("fma.rn.f64 %0, %1, %2, %3;", "l");
    } else if constexpr (type == NumberType::int32) {
      SANITY_SCALAR("mad.lo.u32 %0, %1, %2, %3;", "r");
    }
    return d;
  }

  // Drawing an operand costs far more than an operation, so each meets every other.
  template <typename MaybeDefect>
  __device__ static std::uint32_t run(Operands& operands, MaybeDefect& defect, std::uint32_t* shared) {
    constexpr int drawn = 8;
    Word a[drawn];
    Word b[drawn];
#pragma unroll
    for (int index = 0; index < drawn; ++index) {
      a[index] = operands.a();
      b[index] = operands.b();
    }
    RunningDigest digest;
#pragma unroll 1
    for (int addend = 0; addend < 16; ++addend) {
      const Word c = operands.c();
#pragma unroll
      for (int step = 0; step < drawn * drawn; ++step) {
        const Word first = a[step / drawn];
        digest.add(defect(first, apply(first, b[step % drawn], c, step, shared)));
      }
    }
    return digest.value();
  }
};

template <NumberType type>
struct MmaTest {
  using Word = Register<type>;
  static constexpr int rounds = 32;
  static constexpr int sums = type == NumberType::fp64 ? 2 : 4;
  static constexpr Instruction instruction() { return {Opcode::mma, type}; }

#define SANITY_MMA(text)                                                                                   \
  asm volatile("mma.sync.aligned." text " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                            \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

  __device__ static void apply(const Word* a, const Word* b, Word* d) {
#if __CUDA_ARCH__ >= 800
    if constexpr (type == NumberType::fp16) SANITY_MMA("m16n8k16.row.col.f32.f16.f16.f32");
    if constexpr (type == NumberType::bf16) SANITY_MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    if constexpr (type == NumberType::tf32) SANITY_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    if constexpr (type == NumberType::int8) SANITY_MMA("m16n8k32.row.col.s32.s8.s8.s32");
    if constexpr (type == NumberType::fp64) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                   : "+l"(d[0]), "+l"(d[1])
                   : "l"(a[0]), "l"(b[0]));
    }
#endif
#if __CUDA_ARCH__ >= 890 && SANITY_KNOWS_FP8_MMA
    if constexpr (type == NumberType::fp8_e4m3) SANITY_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32");
    if constexpr (type == NumberType::fp8_e5m2) SANITY_MMA("m16n8k32.row.col.f32.e5m2.e5m2.f32");
#endif
  }

  template <typename MaybeDefect>
  __device__ static std::uint32_t run(Operands& operands, MaybeDefect& defect, std::uint32_t* /*shared*/) {
    constexpr int drawn = 4;
    Word a[drawn][4];
    Word b[drawn][2];
    Word d[drawn][sums];
#pragma unroll
    for (int index = 0; index < drawn; ++index) {
      for (Word& word : a[index]) word = operands.a();
      for (Word& word : b[index]) word = operands.b();
      for (Word& word : d[index]) word = operands.c();
    }
    RunningDigest digest;
#pragma unroll 1
    for (int repeat = 0; repeat < 32; ++repeat) {
#pragma unroll
      for (int step = 0; step < drawn * drawn; ++step) {
        apply(a[step / drawn], b[step % drawn], d[step % drawn]);
        for (Word& sum : d[step % drawn]) digest.add(sum = defect(a[step / drawn][0], sum));
      }
    }
    return digest.value();
  }
};

// Launches the test if it is the one that is asked for.
template <typename Test>
void offer(const InstructionRun& run, int since, cudaStream_t stream, cudaError_t& error) {
  if (run.instruction.opcode == Test::instruction().opcode && run.instruction.type == Test::instruction().type)
    error = launch_test<Test>(run, since, stream);
}

}  // namespace

cudaError_t test_instruction(const InstructionRun& run, cudaStream_t stream) {
  cudaError_t error = cudaErrorNotSupported;
  offer<ScalarTest<Opcode::fma, NumberType::fp16>>(run, 70, stream, error);
  offer<ScalarTest<Opcode::fma, NumberType::bf16>>(run, 80, stream, error);
  offer<ScalarTest<Opcode::fma, NumberType::fp32>>(run, 70, stream, error);
  offer<ScalarTest<Opcode::fma, NumberType::fp64>>(run, 70, stream, error);
  offer<ScalarTest<Opcode::cvt, NumberType::fp16>>(run, 80, stream, error);
  offer<ScalarTest<Opcode::cvt, NumberType::bf16>>(run, 80, stream, error);
  offer<ScalarTest<Opcode::imad, NumberType::int32>>(run, 70, stream, error);
  offer<ScalarTest<Opcode::special, NumberType::fp32>>(run, 70, stream, error);
  offer<ScalarTest<Opcode::shared, NumberType::int32>>(run, 70, stream, error);
  offer<MmaTest<NumberType::tf32>>(run, 80, stream, error);
  offer<MmaTest<NumberType::fp16>>(run, 80, stream, error);
  offer<MmaTest<NumberType::bf16>>(run, 80, stream, error);
  offer<MmaTest<NumberType::int8>>(run, 80, stream, error);
  offer<MmaTest<NumberType::fp64>>(run, 80, stream, error);
#if SANITY_KNOWS_FP8_MMA
  offer<MmaTest<NumberType::fp8_e4m3>>(run, 89, stream, error);
  offer<MmaTest<NumberType::fp8_e5m2>>(run, 89, stream, error);
#endif
  return error;
}

}  // namespace sanity::kernels
