// Which remedy a drained node gets, and whether the site's limits leave room for it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/config/remedies.hpp"
#include "core/judge/judge.hpp"
#include "core/model/wording.hpp"

namespace sanity::inline core {

// A remedy that was begun on a node.
struct RemedyAttempt {
  std::uint32_t number = 0;
  std::int64_t time = 0;
  std::string node;
  Remedy remedy = Remedy::none;
  std::int64_t drained_at = 0;  // tells one drain of the node from another
  std::string boot;             // the id of the boot in which it began
  bool over = false;            // the node was resumed, or is no longer retested for it
};

using RemedyAttempts = std::vector<RemedyAttempt>;  // the oldest first

struct RemedyChoice {
  Remedy remedy = Remedy::none;
  std::string why_not;  // for people; empty unless a remedy is asked for and withheld
};

// Whether a state of the driver can be what the node was drained for. A slow or a wrong device needs more than a reset.
bool may_be_remedied(const DrainReason& drain);

// The least that clears every failure. It is none if one of them needs a technician, or is a drill's.
Remedy remedy_asked_for(const Findings& findings);

// From a fresh look at the GPUs and the kernel's log. `tried` is the most that was done since the node was drained.
RemedyChoice choose_remedy(const RemedySettings& settings, const Measurements& look, const Findings& findings,
                           Remedy tried);

// The limit that keeps the node from another remedy now; empty if none does.
std::string remedy_limit_reached(const RemedySettings& settings, const RemedyAttempts& attempts,
                                 const std::string& node, std::int64_t now);

}  // namespace sanity::inline core
