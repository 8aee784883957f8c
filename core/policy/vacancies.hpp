// Where a requeued job could start again, and which nodes to keep for it meanwhile.
#pragma once

#include <algorithm>
#include <set>

#include "core/blame/blame.hpp"

namespace sanity::inline core {

// A node of the job's partition that is in service, and that the job does not exclude.
struct UsableNode {
  std::string name;
  std::string gres;
  bool idle = false;
};

struct Vacancies {
  std::size_t needed = 0;
  std::size_t usable = 0;
  Names healthy;         // of the nodes that the job had
  Names lost;            // the rest of those, but for any that are closed
  Names others;          // with the same GRES as those, and open to the job
  std::size_t free = 0;  // of the others

  bool can_ever_fit() const { return usable >= needed; }
  // The nodes that have yet to come free.
  std::size_t awaited() const { return needed - std::min(needed, healthy.size() + free); }
};

// `closed` are the nodes that reservations keep from the job.
Vacancies vacancies_for(const Names& had, std::size_t needed, const std::vector<UsableNode>& usable,
                        const std::set<std::string>& closed);

// A job that may start is first in the queue, and so gets the next free node if that is all it needs. One that needs
// more would see each go to a later job, unless the others are held too.
Names nodes_to_hold(const Vacancies& vacancies);

}  // namespace sanity::inline core
