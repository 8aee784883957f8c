// judging [GPU_TOLERANCE_PERCENT]: how often simulated GPUs are drained, as lines of JSON for accuracy.py.
#include <fmt/format.h>

#include "tests/support/accuracy.hpp"

int main(int count, char** arguments) try {
  using namespace sanity;
  Thresholds thresholds;
  if (count > 1) thresholds.gpu_tolerance_percent = static_cast<double>(parse_integer(arguments[1], 1, 100));
  const auto print = [&](const Scenario& scenario, int trials) {
    const Detections found = simulate_checks(scenario, thresholds, trials);
    fmt::print(R"({{"gpus": {}, "baselines": {}, "loss": {}, "trials": {}, "drained": {}, "flagged": {}}})"
               "\n",
               scenario.gpus, scenario.with_baselines, scenario.loss, trials, found.drained, found.flagged);
  };
  for (const int gpus : {3, 8}) print({gpus, true}, 500'000);
  for (const double loss : {0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.5}) {
    print({1, true, loss}, 10'000);
    for (const int gpus : {8, 64}) print({gpus, false, loss}, 10'000);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
