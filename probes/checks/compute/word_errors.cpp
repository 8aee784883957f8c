#include "probes/checks/compute/word_errors.hpp"

#include <bit>

#include <fmt/format.h>

namespace sanity::probes {

std::optional<std::string> word_error(const kernels::patterns::WordCounts& counts, std::size_t count) {
  if (counts.wrong == 0) {
    if (counts.checked == count) return std::nullopt;
    return fmt::format("the GPU checked {} of {} words", counts.checked, count);
  }
  const std::string bits = std::has_single_bit(counts.bits) ? fmt::format("bit {}", std::countr_zero(counts.bits))
                                                            : fmt::format("bits {:#018x}", counts.bits);
  const std::uint64_t offset = (count - counts.first_from_end) * sizeof(std::uint64_t);
  if (counts.wrong == 1) return fmt::format("{} at offset {:#x}", bits, offset);
  return fmt::format("{} in {} words, the first at offset {:#x}", bits, counts.wrong, offset);
}

kernels::patterns::WordCounts count_on_host(std::span<const std::uint64_t> words,
                                            kernels::patterns::WordPattern pattern) {
  kernels::patterns::WordCounts counts{.checked = words.size()};
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::uint64_t bits = words[index] ^ pattern.at(index);
    if (bits == 0) continue;
    if (counts.wrong++ == 0) counts.first_from_end = words.size() - index;
    counts.bits |= bits;
  }
  return counts;
}

}  // namespace sanity::probes
