#include "probes/team/group.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

namespace sanity {

void prepare_together(Group& group, const std::function<void()>& step) {
  std::optional<ProbeFailure> failure;
  try {
    step();
  } catch (const std::exception&) {
    failure = current_failure();
  }
  const auto outcomes = gather(group, failure ? failure->outcome : Outcome::verified);
  if (failure) throw AgreedFailure(failure->outcome, failure->what());
  // The others echo the kind of failure, so that a broken device is not excused as trouble with the checker.
  const auto failed = std::ranges::find_if(outcomes, [](Outcome outcome) { return outcome != Outcome::verified; });
  if (failed != outcomes.end()) {
    throw AgreedFailure(*failed == Outcome::device_error ? Outcome::device_error : Outcome::checker_error,
                        fmt::format("rank {} could not prepare the test", failed - outcomes.begin()));
  }
}

}  // namespace sanity
