#include "core/watch/stragglers.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"

namespace sanity::inline core {
namespace {

// Healthy H100s differ by 0.6% under a sustained load, so the slowest of 32,768 is 2.6% behind.
constexpr double least_slower = 0.035;
constexpr double recovered_slower = 0.025;
constexpr double least_cost = 0.01;
// How many standard errors a rank must be slower by, since every rank is tried at every step.
constexpr double least_significance = 8;
constexpr double forget_seconds = 600;
constexpr std::size_t most_roles = 256;
constexpr std::size_t most_open_steps = 256;

// Of a normal distribution, the standard deviation is this many median deviations.
constexpr double deviations_per_mad = 1.4826;

// The lower one, so that of two ranks the faster is the reference. It reorders them.
template <typename Value>
Value& middle_of(std::span<Value> values, const auto& measure) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle, {}, measure);
  return *middle;
}

}  // namespace

double StragglerFinder::Window::median() const {
  auto copy = values;
  return count == 0 ? 0 : middle_of<float>({copy.data(), std::min(count, window)}, std::identity());
}

double StragglerFinder::Window::deviation() const {
  const double middle = median();
  Window distances = *this;
  for (float& value : distances.values) value = static_cast<float>(std::abs(value - middle));
  return deviations_per_mad * distances.median();
}

void StragglerFinder::hear(RankId rank, const StepTimes& step, double now) {
  if (roles_.size() >= most_roles && !roles_.contains(step.role)) return;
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

void StragglerFinder::judge_step(Role& role, std::vector<Sample>& samples, double now) {
  // A part of a large job gives the same medians.
  constexpr std::size_t enough = 1024;
  std::vector<Sample> some;
  for (std::size_t i = 0; i < samples.size(); i += (samples.size() / enough) | 1) some.push_back(samples[i]);
  const Sample middle = middle_of<Sample>(some, [](const Sample& s) { return s.times.longest_work; });
  Usual usual{middle.rank, middle.times.longest_work};
  usual.waiting = middle_of<Sample>(some, [](const Sample& s) { return -s.times.waiting; }).times.waiting;
  usual.seconds = middle.times.waiting + middle.times.working;
  if (usual.longest_work <= 0 || usual.seconds <= 0) return;
  const auto distance = [&](const Sample& s) { return std::abs(s.times.longest_work / usual.longest_work - 1); };
  role.noise.add(deviations_per_mad * distance(middle_of<Sample>(some, distance)));
  usual.noise = role.noise.median();
  judge_network(role, samples, usual.seconds);
  for (const Sample& sample : samples) judge_rank(sample, usual, now);
}

void StragglerFinder::judge_network(Role& role, const std::vector<Sample>& samples, double seconds) {
  role.transfer.add(std::ranges::min(samples, {}, [](const Sample& s) { return s.times.waiting; }).times.waiting);
  if (role.transfer.count < window) return;
  const double transfer = role.transfer.median();
  if (role.best_transfer <= 0 || transfer < role.best_transfer) role.best_transfer = transfer;
  const bool matters =
      role.best_transfer > 0 && transfer >= 2 * role.best_transfer && transfer - role.best_transfer >= 0.1 * seconds;
  role.network_slowdown = matters ? transfer / role.best_transfer : 0;
}

// Only the longest stretch of work, which follows the point at which all ranks meet, shows by how much a rank is
// slower. Where communication overlaps with work, the waits that follow count one delay many times over.
void StragglerFinder::judge_rank(const Sample& sample, const Usual& usual, double now) {
  History& history = histories_[sample.rank.key()];
  history.seen_at = now;
  const float& entry = history.slower.values[history.slower.count % window];
  history.high -= entry >= recovered_slower ? 1 : 0;
  history.slower.add(sample.times.longest_work / usual.longest_work - 1);
  history.high += entry >= recovered_slower ? 1 : 0;
  history.spared.add((usual.waiting - sample.times.waiting) / usual.seconds);
  if (history.slower.count < window || 2 * history.high <= static_cast<int>(window)) {
    if (!stragglers_.empty()) stragglers_.erase(sample.rank);
    return;
  }

  const double slower = history.slower.median();
  const double cost = std::min(slower / (1 + slower), history.spared.median());
  const double error = 1.2533 * std::max(history.slower.deviation(), usual.noise) / std::sqrt(window);
  if (!stragglers_.contains(sample.rank)) {
    if (slower < least_slower || slower < least_significance * error || cost < least_cost) return;
    stragglers_[sample.rank] = {.lost_seconds = cost * usual.seconds * history.high, .seen_at = now};
  }
  SlowRank& rank = stragglers_[sample.rank];
  // Not every step is reported, and a pause is no straggler's doing.
  const double passed = std::min(now - rank.seen_at, std::max(2 * usual.seconds, patience_));
  rank = {usual.rank, slower, std::max(cost, 0.0), rank.lost_seconds + std::max(cost, 0.0) * passed, now};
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
    return hardware(fmt::format("has {} PCIe lanes, and its like {}", own.pcie_lanes, reference.pcie_lanes));
  if (own.nvlinks_up < reference.nvlinks_up)
    return hardware(fmt::format("has {} NVLinks up, and its like {}", own.nvlinks_up, reference.nvlinks_up));
  if (is_below(own.power_limit_watts, reference.power_limit_watts, 1))
    return hardware(
        fmt::format("is limited to {} W, and its like to {}", own.power_limit_watts, reference.power_limit_watts));
  // A GPU that has more work draws more power, and under the same limit runs somewhat slower for that alone.
  if (is_below(own.clock_mhz, reference.clock_mhz, 0.85))
    return hardware(fmt::format("runs at {} MHz, and its like at {}", own.clock_mhz, reference.clock_mhz));
  return {StragglerCause::job,
          fmt::format("{} shows no fault, at {} MHz and {} C", own.device, own.clock_mhz, own.temperature)};
}

}  // namespace sanity::inline core
