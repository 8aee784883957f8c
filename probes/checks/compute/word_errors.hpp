// Counts and describes the wrong words of a pattern in memory.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "kernels/word_pattern.hpp"

namespace sanity::probes {

// Names the address and the bits, if any of `count` words was wrong or went unchecked.
std::optional<std::string> word_error(const kernels::patterns::WordCounts& counts, std::size_t count);

kernels::patterns::WordCounts count_on_host(std::span<const std::uint64_t> words,
                                            kernels::patterns::WordPattern pattern);

}  // namespace sanity::probes
