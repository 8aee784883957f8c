// The checks are tuned to catch these, and never these to be caught: add to the end, and change none.
#include "probes/checks/compute/fault_models.hpp"

#include <array>

namespace sanity::probes {
namespace {

using kernels::Condition;
using kernels::Damage;
using kernels::Subject;
using kernels::Trigger;

constexpr Condition of_operand(Trigger trigger, int bits = 0) {
  return {Subject::operand, trigger, bits};
}

constexpr Condition of_result(Trigger trigger, int bits = 0) {
  return {Subject::result, trigger, bits};
}

constexpr Damage stuck_low(int bit) {
  return {.stuck_low = std::uint64_t{1} << bit};
}

constexpr Damage stuck_high(int bit) {
  return {.stuck_high = std::uint64_t{1} << bit};
}

constexpr Damage flips(std::uint64_t bits) {
  return {.flipped = bits};
}

constexpr Damage zeroed{.stuck_low = ~std::uint64_t{0}};

// Bits are those of the instruction's result, which for a matrix instruction is its accumulator.
constexpr auto list_fault_models() {
  using enum kernels::FaultSite;
  using enum kernels::FaultReach;
  using enum kernels::NumberType;
  using enum Trigger;
  return std::to_array<kernels::FaultModel>({
      {tensor_cores, bf16, {}, stuck_low(30), 1},
      {tensor_cores, bf16, {}, stuck_high(3), 1},
      {tensor_cores, bf16, {}, flips(1U << 22U), 1e9},
      {tensor_cores, bf16, of_operand(subnormal), zeroed, 1e3},
      {tensor_cores, bf16, of_result(huge), stuck_low(24), 1e6},
      {tensor_cores, fp16, {}, flips(0x00ff0000), 1e6},
      {tensor_cores, fp16, of_operand(all_ones), stuck_high(12), 1e3},
      {tensor_cores, fp16, of_operand(tiny), flips(0x80000001), 1e9},
      {tensor_cores, tf32, {}, stuck_low(20), 1},
      {tensor_cores, tf32, of_result(pattern, 12), flips(0x00300c00), 1e3},
      {tensor_cores, tf32, {}, flips(0x01800000), 1e9},
      {tensor_cores, fp8_e4m3, {}, stuck_high(23), 1e6},
      {tensor_cores, fp8_e4m3, of_operand(huge), flips(0x00070000), 1},
      {tensor_cores, fp8_e5m2, {}, stuck_high(21), 1e3},
      {tensor_cores, fp8_e5m2, of_operand(subnormal), flips(0x06000000), 1e6},
      {tensor_cores, int8, {}, flips(0x3), 1e9},
      {tensor_cores, int8, of_operand(all_ones), stuck_low(9), 1e3},
      {tensor_cores, fp64, {}, stuck_low(1), 1e3},
      {tensor_cores, fp64, of_result(tiny), flips(0x000f000000000000), 1e6},
      {wgmma, bf16, {}, flips(0x00550000), 1e6},
      {wgmma, fp16, of_result(pattern, 20), flips(0x00000600), 1},
      {wgmma, fp8_e4m3, {}, stuck_low(22), 1e9},
      {wgmma, fp8_e5m2, of_operand(power_of_two), flips(0x80400000), 1e3},
      {wgmma, tf32, of_result(tiny), stuck_high(25), 1},
      {wgmma, int8, {}, stuck_high(0), 1},
      {fma, fp32, {}, stuck_high(0), 1},
      {fma, fp32, {}, flips(0x00000180), 1e9},
      {fma, fp32, of_result(subnormal), zeroed, 1},
      {fma, fp32, of_operand(huge), stuck_low(23), 1e6},
      {fma, fp32, of_result(pattern, 20), flips(0x40000001), 1},
      {fma, fp32, of_operand(all_ones), flips(0x00003000), 1e9},
      {fma, fp64, {}, stuck_high(40), 1e6},
      {fma, fp64, {}, flips(0x0000000180000000), 1e9},
      {fma, fp64, of_operand(subnormal), stuck_low(5), 1e3},
      {fma, fp16, {}, flips(0x0030), 1e6},
      {fma, bf16, of_result(huge), stuck_high(2), 1e3},
      {cvt, bf16, of_operand(pattern, 12), flips(0x0003), 1},
      {cvt, fp16, of_result(subnormal), stuck_low(9), 1e3},
      {imad, int32, {}, stuck_low(17), 1e9},
      {imad, int32, of_result(pattern, 20), flips(0x00000f00), 1},
      {special, fp32, {}, stuck_high(2), 1e6},
      {special, fp32, of_operand(huge), flips(0x00c00000), 1e3},
      {shared, int32, {}, stuck_low(11), 1e3},
      {shared, int32, {}, flips(0x00010100), 1e9},
      {library, bf16, {}, flips(1U << 30U), 1, one_element},
      {library, bf16, {}, stuck_high(17), 1, one_address},
      {library, fp8_e4m3, {}, flips(0x00060000), 1e6},
      {library, fp8_e5m2, of_operand(huge), stuck_low(22), 1},
      {library, fp16, of_result(pattern, 8), flips(0x08400000), 1, every_sm},
      {library, int8, {}, stuck_high(4), 1e9},
      {library, tf32, of_operand(subnormal), zeroed, 1e3},
      {some_kernels, fp32, {}, stuck_low(21), 1e3},
  });
}

}  // namespace

std::span<const kernels::FaultModel> fault_models() {
  static constexpr auto all = list_fault_models();
  return all;
}

kernels::PlantedFault take_fault_model(Probe& probe, int position) {
  const auto drill = probe.take_drill("fault-model", position);
  if (!drill) return {};
  return {.active = true, .model = fault_models()[drill->seed % fault_models().size()], .place = drill->seed};
}

}  // namespace sanity::probes
