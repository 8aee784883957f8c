#include "probes/transport/group.hpp"

#include <numeric>
#include <optional>

namespace sanity::probes {

Group::Group(Wire& wire, const Team& team) : wire_(&wire), team_(&team), members_(team.size), rank_(wire.rank()) {
  std::iota(members_.begin(), members_.end(), 0);
}

Group Group::pair_with(int peer) const {
  Group pair = *this;
  pair.members_ = {members_[std::min(rank_, peer)], members_[std::max(rank_, peer)]};
  pair.rank_ = rank_ < peer ? 0 : 1;
  return pair;
}

void Group::exchange(std::vector<Transfer> transfers, const Waiting& waiting) {
  for (Transfer& transfer : transfers) transfer.peer = members_[transfer.peer];
  wire_->exchange(std::move(transfers), waiting);
}

void prepare_together(Group& group, const std::function<void()>& step) {
  std::optional<ProbeFailure> failure;
  try {
    step();
  } catch (const std::exception&) {
    failure = current_failure();
  }
  const int failed = greatest(group, failure ? group.rank() : -1);
  if (failed < 0) return;
  // The others echo the kind of failure, so that a broken device is not excused as trouble with the checker.
  const Outcome echo = broadcast(group, failed, failure ? failure->outcome : Outcome::verified);
  if (failure) throw AgreedFailure(failure->outcome, failure->what());
  throw AgreedFailure(echo, group.name(failed) + " could not prepare the test");
}

}  // namespace sanity::probes
