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
  const auto failed = gather<int>(group, failure ? 1 : 0);
  if (failure) throw AgreedFailure(failure->outcome, failure->what());
  if (const auto first = std::ranges::find(failed, 1); first != failed.end()) {
    throw AgreedFailure(Outcome::checker_error,
                        fmt::format("rank {} could not prepare the test", first - failed.begin()));
  }
}

}  // namespace sanity
