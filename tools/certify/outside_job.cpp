#include "tools/certify/outside_job.hpp"

#include <thread>

#include <fmt/format.h>

#include "base/interruption.hpp"
#include "core/config/hostlist.hpp"
#include "engine/node_arguments.hpp"

namespace sanity::certify {
namespace {

// Holds what it is worth holding now. Returns what stands in the way; nothing if another look is needed to tell.
std::optional<std::string> try_to_take(slurm::Scheduler& slurm, const NodesWanted& wanted, bool may_wait,
                                       engine::TestHold& hold) {
  auto reservations = slurm.list_reservations(wanted.length);
  hold.compare_with(reservations);
  std::erase_if(reservations, [&](const auto& reservation) { return reservation.name == hold.name(); });
  NodeStates states = slurm.all_node_states();
  Names in_service;
  Names busy;
  for (const std::string& node : wanted.nodes) {
    if (!states[node].out_of_service) in_service.push_back(node);
    if (!states[node].unused) busy.push_back(node);
  }
  // A drained node is of no use to a reservation's owner.
  if (std::string closed = reserved_for_others(reservations, in_service, wanted.reservation); !closed.empty()) {
    hold.keep({});
    return closed;
  }
  const std::set<std::string> needed(in_service.begin(), in_service.end());
  const bool were_held = std::ranges::includes(hold.nodes(), needed);
  if (busy.empty() || may_wait) hold.keep(needed);
  if (!busy.empty()) return printable(compress_hostlist(busy), 200) + " must have no job, and a slurmd that answers";
  return were_held ? std::optional<std::string>("") : std::nullopt;
}

}  // namespace

std::string reserved_for_others(const std::vector<slurm::ListedReservation>& reservations, const Names& nodes,
                                const std::string& named) {
  for (const slurm::ListedReservation& each : reservations) {
    if (engine::is_sites_own(each) && (each.maintenance || each.only_root || each.name == named)) continue;
    Names inside;
    std::ranges::copy_if(nodes, std::back_inserter(inside),
                         [&](const auto& node) { return each.nodes.contains(node); });
    if (inside.empty()) continue;
    return printable(fmt::format("the reservation {} {} {}", each.name, each.begun ? "has" : "will soon have",
                                 compress_hostlist(inside)),
                     300);
  }
  return "";
}

void take_nodes(slurm::Scheduler& slurm, const NodesWanted& wanted, engine::TestHold& hold) {
  const auto start = Clock::now();
  auto answered = start;
  for (std::string told;; throw_if_interrupted()) {
    const bool may_wait = wanted.wait && Clock::now() - start < *wanted.wait;
    std::optional<std::string> obstacle;
    try {
      obstacle = try_to_take(slurm, wanted, may_wait, hold);
      answered = Clock::now();
    } catch (const slurm::Error& error) {
      // A long wait must outlast a restart of the controller.
      if (!may_wait || Clock::now() - answered > wanted.controller_wait) throw;
      obstacle = error.what();
    }
    if (!obstacle) continue;
    if (obstacle->empty()) return;
    if (!may_wait)
      throw std::runtime_error(*obstacle + (wanted.wait ? ". The wait has run out." : ". Use --wait to queue."));
    if (std::exchange(told, *obstacle) != *obstacle) std::fprintf(stderr, "certify: waiting: %s\n", told.c_str());
    for (const auto until = Clock::now() + engine::pause_after_waiting(Clock::now() - start);
         Clock::now() < until && signalled == 0;)
      std::this_thread::sleep_for(100ms);
  }
}

}  // namespace sanity::certify
