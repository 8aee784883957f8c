// The tables of kernel messages. `text` is what follows the number and the process's name.
#pragma once

#include <span>

#include "core/judge/kernel_log/event.hpp"

namespace sanity::inline core {

// Nothing for an all-clear.
std::optional<Meaning> meaning_of_xid(int number, std::string_view text);
Meaning meaning_of_sxid(int number, std::string_view text);

// Messages without a number. The first row whose words occur in the message decides.
struct Phrase {
  std::string_view words;
  std::string_view code;
  Meaning meaning;
};

std::span<const Phrase> gpu_phrases();
std::span<const Phrase> aer_phrases();
std::span<const Phrase> mlx5_phrases();

}  // namespace sanity::inline core
