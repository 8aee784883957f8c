// The nodes and the --wait of retest, resume and certify, as they are typed.
#pragma once

#include <optional>

#include "base/clock.hpp"

namespace sanity::engine {

struct NodeArguments {
  Names nodes;                               // each once, in the order given
  std::optional<std::chrono::seconds> wait;  // nothing without --wait, and `endless_wait` if it has no limit
};

constexpr std::chrono::seconds endless_wait = one_year;

// `wait` is empty without the flag, and "true" if it has no value. A time among the lists is then its value, as in
// "--wait 2h". Throws InputError.
NodeArguments read_node_arguments(const Lines& lists, std::string wait);

// Between two looks at the cluster. Each loads the controller's tables, so they thin out as a wait goes on.
std::chrono::milliseconds pause_after_waiting(Clock::duration waited);

}  // namespace sanity::engine
