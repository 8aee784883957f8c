#include "probes/communication/allreduce.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace sanity {
namespace {

// The first all-reduce also opens connections and faults pages in.
constexpr int warm_up = 1;

// By iteration, then by local rank.
std::vector<std::vector<Sabotage>> plan_drills(Probe& probe, int iterations, int local_ranks) {
  std::vector sabotage(iterations, std::vector<Sabotage>(local_ranks));
  for (int local = 0; local < local_ranks; ++local) {
    if (const auto wrong = probe.take_drill(DrillKind::wrong_allreduce, local)) {
      sabotage[seeded_victim(wrong->seed, iterations)][local].flip = seeded_flip(wrong->seed, 32);
    }
    if (const auto hang = probe.take_drill(DrillKind::hang_allreduce, local)) {
      sabotage[seeded_victim(hang->seed, iterations)][local].stall_seconds = probe.stall_seconds();
    }
  }
  return sabotage;
}

std::string describe_error(const Reduction& reduction, int iteration) {
  const std::string others =
      reduction.wrong_elements > 1 ? fmt::format(" and {} more", reduction.wrong_elements - 1) : "";
  return fmt::format("element {}{} of all-reduce {} on {}", reduction.first_wrong, others, iteration + 1,
                     reduction.wrong_device);
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

void check_allreduce(Probe& probe, Group& group, Reducer& reducer) {
  const AllreducePlan plan = reducer.plan();
  if (plan.ranks < 2) {
    probe.not_applicable("a single rank has nothing to exchange");
    return;
  }
  const std::size_t elements = probe.setting("allreduce.size", plan.default_bytes) / sizeof(float);
  const int iterations = warm_up + static_cast<int>(probe.setting("allreduce.iterations", plan.default_iterations));
  if (elements == 0 || iterations <= warm_up) throw std::runtime_error("the settings leave nothing to reduce");
  const auto sabotage = plan_drills(probe, iterations, plan.local_ranks);

  prepare_together(group, [&] {
    reducer.allocate(elements);
    probe.on_device("the wait for the other nodes");
  });
  probe.result.workload = fmt::format("fp32 sum, {}", reducer.connect());

  // A wrong result does not end the loop, or the other nodes would report a lost peer.
  std::string error;
  std::vector<double> seconds;
  try {
    for (int next = 0, started = 0; next < iterations; ++next) {
      probe.on_device(fmt::format("all-reduce {}", next + 1));
      for (; started < std::min(iterations, next + plan.queue); ++started) {
        reducer.start(patterns::Summands(plan.ranks, started), sabotage[started]);
      }
      const Reduction reduction = reducer.finish();
      if (reduction.wrong_elements > 0 && error.empty()) error = describe_error(reduction, next);
      if (next >= warm_up) seconds.push_back(reduction.seconds);
    }
  } catch (const ProbeFailure&) {
    if (!error.empty()) throw ProbeFailure(Outcome::wrong, error);
    throw;
  }
  if (!error.empty()) {
    probe.wrong(error);
    return;
  }

  // Bus bandwidth is what each link of a ring would carry, so it does not depend on the number of ranks.
  const auto bytes = static_cast<double>(elements * sizeof(float));
  const double bus_bytes = bytes * 2 * (plan.ranks - 1) / plan.ranks;
  probe.result.figures = {
      {"busbw_gb_per_s", bus_bytes / median(seconds) / 1e9}, {"bytes", bytes}, {"ranks", plan.ranks}};
  probe.verified();
}

}  // namespace sanity
