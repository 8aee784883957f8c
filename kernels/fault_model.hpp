// A model of a defect that makes a GPU compute wrongly, for drills. It follows what is reported of such GPUs, and no
// real one. None depends on heat, voltage or timing.
#pragma once

#include "kernels/instruction.hpp"
#include "kernels/patterns.hpp"

namespace sanity::kernels {

// The last two are provoked only by the library's products: by all kernels of the type, or by one in four.
enum class FaultSite : std::uint8_t { tensor_cores, wgmma, fma, cvt, imad, special, shared, library, some_kernels };
// An element is a place in every product, and an address one in memory.
enum class FaultReach : std::uint8_t { one_sm, every_sm, one_element, one_address };

// Tiny and huge numbers have the lowest and the highest eighth of the exponents.
enum class Trigger : std::uint8_t { any, subnormal, tiny, huge, all_ones, power_of_two, pattern };
enum class Subject : std::uint8_t { operand, result };

struct Condition {
  Subject subject = Subject::result;
  Trigger trigger = Trigger::any;
  int pattern_bits = 0;  // the fraction begins with so many given bits
};

// What happens to the bits of a result.
struct Damage {
  std::uint64_t stuck_low = 0;
  std::uint64_t stuck_high = 0;
  std::uint64_t flipped = 0;

  constexpr std::uint64_t done_to(std::uint64_t result) const { return ((result & ~stuck_low) | stuck_high) ^ flipped; }
};

struct FaultModel {
  FaultSite site = FaultSite::library;
  NumberType type = NumberType::bf16;
  Condition condition;
  Damage damage;
  double one_in = 1;  // of the operations that meet the condition
  FaultReach reach = FaultReach::one_sm;

  constexpr bool lies_in(Instruction instruction) const {
    const Opcode opcode = instruction.opcode;
    return type == instruction.type &&
           ((site == FaultSite::tensor_cores && instruction.multiplies_matrices()) ||
            (site == FaultSite::wgmma && opcode == Opcode::wgmma) ||
            (site == FaultSite::fma && opcode == Opcode::fma) || (site == FaultSite::cvt && opcode == Opcode::cvt) ||
            (site == FaultSite::imad && opcode == Opcode::imad) ||
            (site == FaultSite::special && opcode == Opcode::special) ||
            (site == FaultSite::shared && opcode == Opcode::shared));
  }
};

// `pattern` has the bits that Trigger::pattern waits for.
constexpr bool meets(const Condition& condition, NumberFormat format, std::uint64_t word, std::uint64_t pattern) {
  const int field = format.exponent_field_of(word);
  const int last_field = 2 * format.max_exponent();
  const std::uint64_t fraction = format.fraction_of(word);
  switch (condition.trigger) {
    case Trigger::subnormal:
      return field == 0 && fraction != 0;
    case Trigger::tiny:
      return field > 0 && field <= last_field / 8;
    case Trigger::huge:
      return field <= last_field && field > last_field - last_field / 8;
    case Trigger::all_ones:
      return fraction == low_bits(format.fraction_bits);
    case Trigger::power_of_two:
      return field > 0 && fraction == 0;
    case Trigger::pattern:
      return fraction >> (format.fraction_bits - condition.pattern_bits) ==
             (pattern & low_bits(condition.pattern_bits));
    case Trigger::any:
      break;
  }
  return true;
}

// A fault model on one GPU, for one launch.
struct PlantedFault {
  bool active = false;
  FaultModel model;
  std::uint64_t place = 0;   // chooses the SM, the element, the address and the pattern
  std::uint64_t chance = 0;  // new for each launch: it chooses the operations that go wrong
  int sms = 1;

  constexpr std::uint64_t sm() const { return patterns::noise(place, 0) % sms; }

  // What becomes of a result that stands for so many operations. `dice` is random.
  constexpr std::uint64_t strike(Instruction instruction, std::uint64_t operand, std::uint64_t result,
                                 std::uint64_t dice, double operations = 1) const {
    const bool by_operand = model.condition.subject == Subject::operand;
    const bool fires = static_cast<double>(dice >> 11U) * model.one_in < operations * 0x1p53 &&
                       meets(model.condition, by_operand ? instruction.operand() : instruction.result(),
                             by_operand ? operand : result, patterns::noise(place, 1));
    return fires ? model.damage.done_to(result) : result;
  }
};

// What results pass through where no fault is planted.
struct NoDefect {
  template <typename Word>
  constexpr Word operator()(std::uint64_t /*operand*/, Word result) const {
    return result;
  }
};

}  // namespace sanity::kernels
