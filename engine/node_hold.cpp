#include "engine/node_hold.hpp"

#include <fmt/format.h>

#include "base/log.hpp"

namespace sanity::engine {
namespace {

constexpr std::string_view fence_prefix = "sanity-fence-";
constexpr std::string_view hold_prefix = "sanity-hold-";
// It stops a whole partition, so it does not wait for a node that is slow to clean up.
constexpr auto fence_length = 30s;

std::string name_for(std::string_view prefix, const Job& job) {
  return fmt::format("{}{}-{}", prefix, job.leader, job.restart + 1);
}

slurm::Reservation fence_around(const Job& job, Names nodes) {
  return {name_for(fence_prefix, job), std::move(nodes), fence_length, slurm::ReservedFor::nobody};
}

bool is_in_sites_reservation(const Job& job) {
  return !job.reservation.empty() && !job.reservation.starts_with(hold_prefix);
}

}  // namespace

bool put_up_fence(slurm::Scheduler& slurm, const Job& job, const Names& nodes) {
  const slurm::Reservation fence = fence_around(job, nodes);
  try {
    slurm.reserve(fence);
    return true;
  } catch (const slurm::Error&) {
    // Slurm refuses a name that is taken, which is as near as it comes to a lock.
    if (slurm.reservations(0s).contains(fence.name)) return false;
    throw;
  }
}

void widen_fence(slurm::Scheduler& slurm, const Job& job, Names had, const Vacancies& vacancies) {
  had.insert(had.end(), vacancies.others.begin(), vacancies.others.end());
  slurm.renew(fence_around(job, std::move(had)));
}

void lift_fence(slurm::Scheduler& slurm, const Job& job) {
  slurm.unreserve(name_for(fence_prefix, job));
  // The fence may have had other people's jobs held. Those of another restart have a follower of their own.
  const auto is_sites = [](const auto& reservation) { return !reservation.first.starts_with("sanity-"); };
  if (std::ranges::any_of(slurm.reservations(0s), is_sites)) slurm.retry_bad_constraints();
}

NodeHold::NodeHold(slurm::Scheduler& slurm, const Job& job, Names had)
    : slurm_(slurm), leader_(job.leader), had_(std::move(had)), name_(name_for(hold_prefix, job)) {}

bool NodeHold::is_for_this_job(const std::string& reservation) const {
  return reservation.starts_with(fmt::format("{}{}-", hold_prefix, leader_));
}

Vacancies NodeHold::survey(const std::vector<Job>& components) const {
  std::size_t needed = 0;
  std::set<std::string> seen;
  std::vector<UsableNode> usable;
  for (const Job& job : components) {
    needed += job.node_count;
    for (UsableNode& node : slurm_.usable_nodes(job)) {
      if (seen.insert(node.name).second) usable.push_back(std::move(node));
    }
  }
  const Job& job = components.front();
  if (job.is_completing()) needed = had_.size();

  std::set<std::string> closed = is_in_sites_reservation(job) ? seen : std::set<std::string>();
  const auto reservations = slurm_.reservations(hold_lease);
  for (const auto& [name, nodes] : reservations) {
    if (!is_for_this_job(name) && !name.starts_with(fence_prefix)) closed.insert(nodes.begin(), nodes.end());
  }
  for (const std::string& own : is_in_sites_reservation(job) ? split(job.reservation, ",") : Names()) {
    for (const std::string& node : reservations.contains(own) ? reservations.at(own) : Names()) closed.erase(node);
  }
  return vacancies_for(had_, needed, usable, closed);
}

bool NodeHold::keep(const Job& job, const Names& nodes) {
  if (nodes.empty() || is_in_sites_reservation(job)) {
    release();
    return false;
  }
  if (!made_) {
    for (const auto& [name, unused] : slurm_.reservations(0s)) {
      if (is_for_this_job(name)) slurm_.unreserve(name);
    }
  }
  const slurm::Reservation hold{name_, nodes, hold_lease, slurm::ReservedFor::job, job.uid};
  // It may have run out while the controller was away.
  if (!made_ || !or_log([&] { slurm_.renew(hold); })) slurm_.reserve(hold);
  made_ = true;
  if (job.reservation == name_) return true;
  try {
    slurm_.put_in_reservation(job, name_);
  } catch (const slurm::Error&) {
    // It would keep the job off its own nodes.
    release();
    throw;
  }
  return true;
}

void NodeHold::release() {
  if (!std::exchange(made_, false)) return;
  // Slurm deletes no reservation in which a job runs.
  or_log([&] {
    const Job job = slurm_.job(leader_);
    if (job.reservation == name_ && (job.is_running() || job.is_pending())) slurm_.put_in_reservation(job, "");
  });
  or_log([&] { slurm_.unreserve(name_); });
}

}  // namespace sanity::engine
