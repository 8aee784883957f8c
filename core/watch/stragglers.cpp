#include "core/watch/stragglers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

#include "base/statistics.hpp"

namespace sanity::inline core {
namespace {

// The standard deviation of nine healthy H100s under a sustained load. The slowest of 32,768 is then 2.5% behind.
constexpr double healthy_spread = 0.006;
constexpr double widest_spread = 0.018;  // that those nine allow
constexpr double recovered_slower = 0.02;
constexpr double least_slowdown = 0.035;  // against the rank's own past
constexpr double least_cost = 0.005;
constexpr int most_windows_in_level = 64;
constexpr double forget_seconds = 600;
constexpr std::size_t most_roles = 256;
constexpr std::size_t most_open_steps = 256;

// Of a normal distribution, the standard deviation is this many median deviations.
constexpr double deviations_per_mad = 1.4826;
constexpr double error_per_jitter = 0.27;  // of a window's mean

// The lower one, so that of two ranks the faster is the reference. It reorders them.
template <typename Value>
Value& middle_of(std::span<Value> values, const auto& measure) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle, {}, measure);
  return *middle;
}

// A part of a large job gives the same medians.
template <typename Value>
std::vector<Value> some_of(const std::vector<Value>& values) {
  constexpr std::size_t enough = 4096;
  std::vector<Value> some;
  for (std::size_t i = 0; i < values.size(); i += (values.size() / enough) | 1) some.push_back(values[i]);
  return some;
}

std::span<const float> without_extremes(std::span<float> values) {
  std::ranges::sort(values);
  return values.subspan(values.size() / 8, values.size() - values.size() / 8 * 2);
}

// A healthy rank exceeds so many standard deviations in one job of 8,000 that has 8 ranks, and in one of 1,600 that
// has 32,768. Any more would there miss over 1% of the ranks that are 5% slow from the start.
double deviations_among(std::size_t ranks) {
  return 3.8 + 0.113 * std::log2(ranks);
}

// Nodes pass on what the job's own memory says.
bool is_plausible(const StepTimes& step) {
  return step.longest_work > 0 && step.waiting >= 0 && step.working >= 0 &&
         std::isfinite(step.longest_work + step.waiting + step.working);
}

}  // namespace

double StragglerFinder::Window::mean() const {
  auto copy = values;
  const auto kept = without_extremes({copy.data(), std::min(count, window)});
  return kept.empty() ? 0 : std::accumulate(kept.begin(), kept.end(), 0.0) / static_cast<double>(kept.size());
}

double StragglerFinder::Window::deviation() const {
  // Of a normal distribution, the middle 12 of 16 values span this many standard deviations.
  constexpr double span = 1.98;
  auto copy = values;
  const auto kept = without_extremes(copy);
  return (kept.back() - kept.front()) / span;
}

void StragglerFinder::History::add(double value) {
  high -= slower.values[slower.count % window] >= recovered_slower ? 1 : 0;
  slower.add(value);
  high += slower.latest() >= recovered_slower ? 1 : 0;
  if (slower.count % window != 0) return;
  const double mean = slower.mean();
  earlier_level = windows == 0 ? mean : level;
  windows = std::min(windows + 1, most_windows_in_level);
  level += (mean - level) / windows;
}

void StragglerFinder::hear(RankId rank, const StepTimes& step, double now) {
  if (!is_plausible(step) || (roles_.size() >= most_roles && !roles_.contains(step.role))) return;
  Role& role = roles_[step.role];
  role.seen_at = now;
  if (role.open.size() >= most_open_steps && !role.open.contains(step.index)) return;
  const auto [open, is_new] = role.open.try_emplace(step.index, OpenStep{now});
  if (is_new) open->second.samples.reserve(role.size);
  open->second.samples.push_back({rank, step});
}

void StragglerFinder::judge(double now) {
  for (auto& [name, role] : roles_) {
    for (auto step = role.open.begin(); step != role.open.end();) {
      std::vector<Sample>& samples = step->second.samples;
      if ((role.size < 2 || samples.size() < role.size) && now - step->second.first_at < patience_) {
        ++step;
        continue;
      }
      // A few that come late are no fair comparison. If they stay few, the role has shrunk.
      const bool is_fair = samples.size() >= 2 && 2 * samples.size() > role.size;
      role.size = std::max(samples.size(), role.size * 3 / 4);
      if (is_fair) judge_step(role, samples, now);
      step = role.open.erase(step);
    }
  }
}

// Only the longest stretch of work, which follows the point at which all ranks meet, shows by how much a rank is
// slower. Where communication overlaps with work, the waits that follow count one delay many times over.
void StragglerFinder::judge_step(Role& role, std::vector<Sample>& samples, double now) {
  std::vector<Sample> some = some_of(samples);
  const auto work_of = [](const Sample& s) { return s.times.longest_work; };
  const Sample middle = middle_of<Sample>(some, work_of);
  // Each is compared with the median of the others. Under a large jitter, all would seem slower than the lower middle.
  const auto upper = some.begin() + std::ssize(some) / 2;
  const float above = std::ranges::min_element(upper, some.end(), {}, work_of)->times.longest_work;
  Usual usual{.rank = middle.rank,
              .waiting = middle_of<Sample>(some, [](const Sample& s) { return -s.times.waiting; }).times.waiting,
              .seconds = middle.times.waiting + middle.times.working};
  if (usual.seconds <= 0) return;

  std::vector<double> changes;
  for (Sample& sample : samples) {
    sample.history = &histories_[sample.rank.key()];
    sample.slower = work_of(sample) / (work_of(sample) > work_of(middle) ? work_of(middle) : above) - 1;
    if (sample.history->slower.count > 0) changes.push_back(std::abs(sample.slower - sample.history->slower.latest()));
    sample.history->add(sample.slower);
    auto& [first, second] = usual.slowest;
    if (!sample.history->is_named && sample.slower > second) second = sample.slower;
    if (second > first) std::swap(first, second);
  }
  changes = some_of(changes);
  if (!changes.empty())
    role.jitter.add(deviations_per_mad * middle_of<double>(changes, std::identity()) / std::numbers::sqrt2);
  usual.jitter = role.jitter.mean();
  usual.doubt = 1 + 3 / std::max(8.0, static_cast<double>(samples.size()));
  usual.spread = spread_among(samples, usual.jitter);
  usual.deviations = deviations_among(histories_.size());
  judge_network(role, samples, usual.seconds);
  for (const Sample& sample : samples) judge_rank(sample, usual, now);
}

// A job's GPUs may differ more than those that were measured. Its faster half tells, since stragglers are not in it.
double StragglerFinder::spread_among(const std::vector<Sample>& samples, double jitter) {
  // The median of a few ranks has a spread of its own.
  const double least = healthy_spread * std::sqrt(1 + 2 / static_cast<double>(samples.size()));
  std::vector<double> levels;
  int windows = 1;
  for (const Sample& sample : samples) {
    if (sample.history->windows > 0) levels.push_back(sample.history->level);
    windows = std::max(windows, sample.history->windows);
  }
  if (levels.empty()) return least;
  const double seen = median(levels, Between::lower) - quantile(levels, 0.1587);
  const double lasting = std::sqrt(std::max(0.0, seen * seen - std::pow(error_per_jitter * jitter, 2) / windows));
  // Less its standard error.
  return std::clamp(lasting * (1 - 1.5 / std::sqrt(levels.size())), least, widest_spread);
}

void StragglerFinder::judge_network(Role& role, const std::vector<Sample>& samples, double seconds) {
  role.transfer.add(std::ranges::min(samples, {}, [](const Sample& s) { return s.times.waiting; }).times.waiting);
  if (role.transfer.count < window) return;
  const double transfer = role.transfer.mean();
  if (role.best_transfer <= 0 || transfer < role.best_transfer) role.best_transfer = transfer;
  const bool matters =
      role.best_transfer > 0 && transfer >= 2 * role.best_transfer && transfer - role.best_transfer >= 0.1 * seconds;
  role.network_slowdown = matters ? transfer / role.best_transfer : 0;
}

// `error` is that of a window's mean. The latest window is tried anew at every step, so it needs a wide margin.
bool StragglerFinder::stands_out(const History& history, double error, const Usual& usual) {
  const double slower = history.slower.mean();
  // Each later window is one more try.
  const double deviations = usual.deviations + (history.windows > 1 ? 0.3 : 0);
  const bool has_always =
      history.level >= deviations * std::hypot(usual.spread, usual.doubt * error / std::sqrt(history.windows));
  const bool does_now = slower - 6 * error >= usual.deviations * usual.spread;
  const double change_error = error * std::sqrt(1 + 1.0 / std::max(1, history.windows - 1));
  const bool has_slowed =
      slower - history.earlier_level >= std::max(least_slowdown, (usual.deviations + 2) * change_error);
  return slower >= recovered_slower && (has_always || does_now || has_slowed);
}

void StragglerFinder::judge_rank(const Sample& sample, const Usual& usual, double now) {
  History& history = *sample.history;
  history.seen_at = now;
  const bool is_slowest = !history.is_named && sample.slower >= usual.slowest[0];
  history.beyond.add(std::max(0.0, sample.slower - usual.slowest[is_slowest ? 1 : 0]));
  history.spared.add((usual.waiting - sample.times.waiting) / usual.seconds);
  if (!history.is_named && (history.windows == 0 || 2 * history.high <= static_cast<int>(window))) return;

  const double slower = history.slower.mean();
  // One window tells a rank's own jitter only roughly, so that counts where it is well above the others'.
  const double error = error_per_jitter * std::max(history.slower.deviation() / 1.5, usual.jitter);
  if (slower + 2 * error < recovered_slower || slower <= 0) {
    if (std::exchange(history.is_named, false)) stragglers_.erase(sample.rank);
    return;
  }
  const double delay = std::min(slower / (1 + slower), history.spared.mean());
  // Without this rank, the next slowest would set the pace.
  const double cost = std::max(0.0, delay) * std::min(history.beyond.mean() / slower, 1.0);
  if (!history.is_named) {
    if (delay < least_cost || !stands_out(history, error, usual)) return;
    history.is_named = true;
    stragglers_[sample.rank] = {.lost_seconds = cost * usual.seconds * history.high, .seen_at = now};
  }
  SlowRank& rank = stragglers_[sample.rank];
  // Not every step is reported, and a pause is no straggler's doing.
  const double passed = std::min(now - rank.seen_at, std::max(2 * usual.seconds, patience_));
  rank = {usual.rank, slower, cost, rank.lost_seconds + cost * passed, now};
}

void StragglerFinder::tidy(double now) {
  const auto is_old = [&](const auto& entry) { return now - entry.second.seen_at > forget_seconds; };
  std::erase_if(roles_, is_old);
  std::erase_if(histories_, is_old);
  std::erase_if(stragglers_, is_old);
}

double StragglerFinder::network_slowdown() const {
  const auto latest = std::ranges::max_element(roles_, {}, [](const auto& entry) { return entry.second.seen_at; });
  return latest == roles_.end() ? 0 : latest->second.network_slowdown;
}

StragglerBlame blame_straggler(const GpuSigns& own, const GpuSigns& reference) {
  if (own.device.empty()) return {StragglerCause::unknown, "its GPU could not be read"};
  const auto hardware = [&](const std::string& what) {
    return StragglerBlame{StragglerCause::hardware, own.device + " " + what};
  };
  const auto is_below = [](int value, int usual, double share) { return value > 0 && value < share * usual; };
  if (own.too_hot)
    return hardware(fmt::format("is slowed down for heat, at {} C and {} MHz", own.temperature, own.clock_mhz));
  if (own.braked) return hardware(fmt::format("is slowed down by its hardware, to {} MHz", own.clock_mhz));
  if (is_below(own.pcie_lanes, reference.pcie_lanes, 1))
    return hardware(fmt::format("has {} PCIe lanes, and its peers {}", own.pcie_lanes, reference.pcie_lanes));
  if (own.nvlinks_up < reference.nvlinks_up)
    return hardware(fmt::format("has {} NVLinks up, and its peers {}", own.nvlinks_up, reference.nvlinks_up));
  if (is_below(own.power_limit_watts, reference.power_limit_watts, 1))
    return hardware(
        fmt::format("is limited to {} W, and its peers to {}", own.power_limit_watts, reference.power_limit_watts));
  // A GPU that has more work draws more power, and under the same limit runs somewhat slower for that alone.
  if (is_below(own.clock_mhz, reference.clock_mhz, 0.85))
    return hardware(fmt::format("runs at {} MHz, and its peers at {}", own.clock_mhz, reference.clock_mhz));
  return {StragglerCause::job,
          fmt::format("{} shows no fault, at {} MHz and {} C", own.device, own.clock_mhz, own.temperature)};
}

}  // namespace sanity::inline core
