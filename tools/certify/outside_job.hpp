// How root certifies nodes that no job could get: those that are drained, and those in a reservation for maintenance.
#pragma once

#include "engine/test_hold.hpp"

namespace sanity::certify {

struct NodesWanted {
  Names nodes;
  std::chrono::seconds length{};             // of the run, at most
  std::string reservation;                   // one of the site's that the administrator has named
  std::optional<std::chrono::seconds> wait;  // for jobs and other people's reservations to end
  std::chrono::seconds controller_wait{};
};

// "the reservation physics has n1", if one that root may not borrow from has any of these nodes; otherwise empty.
std::string reserved_for_others(const std::vector<slurm::ListedReservation>& reservations, const Names& nodes,
                                const std::string& named);

// Returns when none of the nodes has a job, and none can get one. Throws Interrupted and std::runtime_error.
void take_nodes(slurm::Scheduler& slurm, const NodesWanted& wanted, engine::TestHold& hold);

}  // namespace sanity::certify
