#include "probes/checks/compute/word_errors.hpp"

#include <bit>

#include <fmt/core.h>

namespace sanity {

std::optional<std::string> word_error(const patterns::WordTally& tally, std::size_t count) {
  if (tally.wrong == 0) {
    if (tally.checked == count) return std::nullopt;
    return fmt::format("the GPU checked {} of {} words", tally.checked, count);
  }
  const std::string bits = std::has_single_bit(tally.bits) ? fmt::format("bit {}", std::countr_zero(tally.bits))
                                                           : fmt::format("bits {:#018x}", tally.bits);
  const std::uint64_t offset = (count - tally.first_from_end) * sizeof(std::uint64_t);
  if (tally.wrong == 1) return fmt::format("{} at offset {:#x}", bits, offset);
  return fmt::format("{} in {} words, the first at offset {:#x}", bits, tally.wrong, offset);
}

patterns::WordTally tally_on_host(std::span<const std::uint64_t> words, patterns::WordPattern pattern) {
  patterns::WordTally tally{.checked = words.size()};
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::uint64_t bits = words[index] ^ pattern.at(index);
    if (bits == 0) continue;
    if (tally.wrong++ == 0) tally.first_from_end = words.size() - index;
    tally.bits |= bits;
  }
  return tally;
}

}  // namespace sanity
