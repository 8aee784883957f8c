#include "probes/checks/communication/series.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "probes/transport/collectives.hpp"

namespace sanity::probes {
namespace {

constexpr std::size_t first_warm_up_elements = 64 << 10;
constexpr std::size_t small_operations = 11;
constexpr std::size_t growth = 4;
// A message that takes this long has all the bandwidth there is. A larger one is sent in slices.
constexpr double long_seconds = 0.2;
constexpr double batch_seconds = 0.5;
constexpr double default_series_seconds = 0.15;

int fitting(double budget, double each, int least, int most) {
  return static_cast<int>(std::clamp<double>(budget / each, least, most));
}

}  // namespace

Stopwatch::Stopwatch(const Probe& probe, Group& team, Group& party, Exchanger& exchanger, Verifier& verifier,
                     const Series& series)
    : probe_(probe),
      team_(team),
      party_(party),
      exchanger_(exchanger),
      verifier_(verifier),
      series_(series),
      ranks_(exchanger.ranks(party)) {
  exchanger.connect(party);
}

Operation Stopwatch::operation(const std::string& phase, std::size_t elements) {
  if (series_.collective != Collective::allreduce) {
    // NCCL is slower on parts that are not aligned to 16 bytes.
    const std::size_t part = std::max<std::size_t>(elements / ranks_, 1);
    elements = (part < 4 ? part : part / 4 * 4) * ranks_;
  }
  const std::string other_work = party_.size() == 2 ? " with " + party_.name(party_.around(1)) : "";
  return {.phase = phase + other_work, .collective = series_.collective, .elements = elements, .sequence = sequence_++};
}

Stopwatch::Times Stopwatch::run(const std::vector<Operation>& batch) {
  const auto completions = exchanger_.run(party_, batch);
  verifier_.note(batch, completions);
  Times times;
  for (const Completion& done : completions) times.own.push_back(done.seconds);
  times.slowest = greatest_of_each(party_, times.own);
  if (party_.size() < team_.size()) {
    probe_.on_device(waiting_for_others);
    anyone(team_, true);
  }
  return times;
}

Latency Stopwatch::latency() {
  std::vector<Operation> batch;
  while (batch.size() < small_operations)
    batch.push_back(operation(fmt::format("a small {}", series_.noun), small_elements));
  // A node that comes late to an all-gather finds the others' parts waiting, and times no transfer at all.
  std::vector<double> seconds = run(batch).slowest;
  // The first opened the connections, and the second waited for the last node to queue its batch.
  seconds.erase(seconds.begin(), seconds.begin() + 2);
  return {1e6 * quantile(seconds, 0.5, Between::nearer),
          1e6 * (quantile(seconds, 0.75, Between::nearer) - quantile(seconds, 0.25, Between::nearer))};
}

// Grows the message until it is whole or takes long.
Stopwatch::Pace Stopwatch::warm_up() {
  for (std::size_t elements = first_warm_up_elements;; elements *= growth) {
    elements = std::min(elements, series_.elements);
    const auto attempt = [&] {
      return run({operation(fmt::format("a warm-up {}", series_.noun), elements)}).slowest.front();
    };
    double seconds = attempt();
    if (elements == series_.elements) return {elements, seconds};
    // NCCL connects when a size first needs another algorithm, so one long operation proves nothing.
    if (seconds > long_seconds) seconds = attempt();
    if (seconds > long_seconds) return {elements, seconds};
  }
}

Bandwidth Stopwatch::bandwidth() {
  const Pace pace = warm_up();
  const auto slices = static_cast<std::int64_t>((series_.elements + pace.elements - 1) / pace.elements);
  const int iterations = series_.iterations > 0
                             ? series_.iterations
                             : fitting(default_series_seconds, pace.seconds * static_cast<double>(slices), 3, 8);
  const int batch_size = fitting(batch_seconds, pace.seconds, 1, Exchanger::max_batch);

  Times total{std::vector<double>(iterations), std::vector<double>(iterations)};
  std::size_t slice_elements = 0;
  for (std::int64_t first = 0; first < slices * iterations; first += batch_size) {
    std::vector<Operation> batch;
    for (std::int64_t next = first; next < std::min(first + batch_size, slices * iterations); ++next) {
      const int iteration = static_cast<int>(next / slices);
      batch.push_back(operation(fmt::format("{} {}", series_.noun, iteration + 1), series_.elements / slices));
      verifier_.plant(batch.back(), iteration, iterations);
    }
    slice_elements = batch.front().elements;
    const Times times = run(batch);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      total.own[(first + index) / slices] += times.own[index];
      total.slowest[(first + index) / slices] += times.slowest[index];
    }
  }

  // Bus bandwidth is what each link of a ring would carry, so it does not depend on the number of ranks.
  const double passes = series_.collective == Collective::allreduce ? 2 : 1;
  const auto bytes = static_cast<double>(slice_elements * sizeof(float) * slices * series_.lanes);
  const double bus_gb = bytes * passes * (ranks_ - 1) / ranks_ / 1e9;
  return {bus_gb / quantile(total.own, 0.5, Between::nearer), bus_gb / std::ranges::min(total.slowest)};
}

void stand_by(const Probe& probe, Group& team) {
  for (bool busy = true; busy; busy = anyone(team, false)) probe.on_device(waiting_for_others);
}

}  // namespace sanity::probes
