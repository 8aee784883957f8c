// The tables of kernel messages. `text` is what follows the number and the process's name.
#pragma once

#include <span>

#include "core/judge/kernel_log/event.hpp"

namespace sanity::inline core {

constexpr Meaning cleared_by(Remedy remedy, Meaning meaning) {
  meaning.remedy = remedy;
  return meaning;
}

Meaning meaning_of_xid(int number, std::string_view text);
// Of an Xid 45 that names this one as its cause.
Meaning meaning_after_xid(int number);
Meaning meaning_of_sxid(int number, std::string_view text);

// Messages without a number. The first row whose words occur in the message decides.
struct Phrase {
  std::string_view words;
  std::string_view code;
  Meaning meaning;
  std::string_view more_words;  // must occur too
};

std::span<const Phrase> gpu_phrases();
std::span<const Phrase> nvswitch_phrases();
std::span<const Phrase> pcie_phrases();
std::span<const Phrase> mlx5_phrases();
std::span<const Phrase> efa_phrases();

// Of a driver that gave up on a device; nothing for a driver that jobs do not need.
std::optional<KernelEvent> failed_probe(std::string_view driver, std::string address);

}  // namespace sanity::inline core
