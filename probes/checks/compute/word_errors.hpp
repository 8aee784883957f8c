#pragma once

#include <optional>
#include <span>
#include <string>

#include "kernels/word_pattern.hpp"

namespace sanity {

// Names the address and the bits, if any of `count` words was wrong or went unchecked.
std::optional<std::string> word_error(const patterns::WordTally& tally, std::size_t count);

patterns::WordTally tally_on_host(std::span<const std::uint64_t> words, patterns::WordPattern pattern);

}  // namespace sanity
