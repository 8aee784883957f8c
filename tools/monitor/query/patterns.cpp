#include "tools/monitor/query/patterns.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"

namespace sanity::monitor {
namespace {

using enum Signal;

struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::size_t size() const { return end - begin; }
  std::span<const double> of(const Values& values) const { return std::span(values).subspan(begin, size()); }
};

double seconds_in(const Trace& trace, std::size_t points) {
  return static_cast<double>(points) * static_cast<double>(trace.grid.step);
}

Sign sign_of(Pattern pattern, const Trace& trace, Stretch when, double weight, std::string words,
             std::initializer_list<Signal> shown) {
  Sign sign{pattern, &trace, when.begin, when.end, weight, std::move(words)};
  for (const Signal signal : shown) sign.evidence.push_back({signal, trace[signal]});
  return sign;
}

// Only the driver can tell heat from the power cap, which lowers the clock of every healthy GPU under load.
std::optional<Sign> thermal_throttling(const Trace& trace) {
  const auto hot = [&](std::size_t at) {
    return std::isnan(trace[thermal_slowdown][at]) ? trace[celsius][at] >= 87 : trace[thermal_slowdown][at] >= 0.2;
  };
  Stretch when{trace.grid.count, 0};
  std::size_t points = 0;
  for (std::size_t at = 0; at < trace.grid.count; ++at) {
    if (!hot(at)) continue;
    when = {std::min(when.begin, at), at + 1};
    ++points;
  }
  if (points < 2 || seconds_in(trace, points) < 60) return std::nullopt;
  const double slow = median(where(trace[mhz], hot), Between::nearer);
  const double usual =
      median(where(trace[mhz], [&](auto at) { return !hot(at) && trace[utilisation][at] >= 0.5; }), Between::nearer);
  const bool flagged = !std::isnan(mean(trace[thermal_slowdown]));
  if (std::isnan(slow) || slow > 0.97 * usual || (!flagged && std::isnan(usual))) return std::nullopt;
  const double hottest = quantile(where(trace[celsius], hot), 1);
  return sign_of(
      Pattern::thermal_throttling, trace, when, seconds_in(trace, points) / slow,
      fmt::format("Slowed by heat for {}{}: the clock {} {:.0f} MHz.", spell_duration(seconds_in(trace, points)),
                  std::isnan(hottest) ? "" : fmt::format(", at up to {:.0f} C", hottest),
                  std::isnan(usual) ? "was held at" : fmt::format("fell from {:.0f} to", usual), slow),
      {celsius, mhz});
}

// An allocator warms up at first, and a new phase of a job takes one big step. A leak keeps climbing.
std::optional<Sign> memory_leak(const Trace& trace) {
  constexpr std::size_t parts = 6;
  const std::size_t length = trace.grid.count * 4 / 5 / parts;
  const Stretch when{trace.grid.count - parts * length, trace.grid.count};
  if (length < 2 || seconds_in(trace, when.size()) < 600) return std::nullopt;
  std::array<double, parts> levels{};
  for (std::size_t part = 0; part < parts; ++part) {
    levels.at(part) = median(when.of(trace[memory]).subspan(part * length, length), Between::nearer);
  }
  const double growth = levels.back() - levels.front();
  for (std::size_t part = 1; part < parts; ++part) {
    const double rise = levels.at(part) - levels.at(part - 1);
    const bool steady = growth >= 0.02 && rise >= growth / 20 && rise <= growth / 2;
    if (!steady) return std::nullopt;
  }
  const double per_second = growth / seconds_in(trace, (parts - 1) * length);
  const double now = std::min(1.0, levels.back() + per_second * seconds_in(trace, length) / 2);
  return sign_of(Pattern::memory_leak, trace, when, per_second,
                 fmt::format("Memory grew steadily from {:.0f}% to {:.0f}% in {}. At that rate it is full {} later.",
                             100 * levels.front(), 100 * now, spell_duration(seconds_in(trace, when.size())),
                             spell_duration((1 - now) / per_second)),
                 {memory});
}

// The longest stretch in which the condition holds, if it lasts 5 minutes. Every job loads and compiles for a while,
// so one that is over counts only if it took a quarter of the time. The condition gets a minute around each point.
std::optional<Stretch> lasting(const Trace& trace, const auto& holds) {
  const auto reach = static_cast<std::size_t>(30 / trace.grid.step);
  const std::size_t count = trace.grid.count;
  std::optional<Stretch> longest;
  for (std::size_t begin = 0, end = 0; begin < count; begin = ++end) {
    const auto around = [&](Signal signal) {
      return mean(Stretch{end - std::min(end, reach), std::min(count, end + reach + 1)}.of(trace[signal]));
    };
    while (end < count && holds(around)) ++end;
    const Stretch run{begin, end};
    const bool counts = run.size() >= 3 && seconds_in(trace, run.size()) >= pattern_seconds &&
                        (end + 1 >= count || 4 * run.size() >= count);
    if (counts && (!longest || run.size() > longest->size())) longest = run;
  }
  return longest;
}

std::optional<Sign> near_oom(const Trace& trace) {
  const auto when = lasting(trace, [](const auto& level) { return level(memory) >= 0.97; });
  if (!when) return std::nullopt;
  const double used = median(when->of(trace[memory]), Between::nearer);
  return sign_of(Pattern::near_oom, trace, *when, used,
                 fmt::format("{:.1f}% of the memory was in use for {}.", 100 * used,
                             spell_duration(seconds_in(trace, when->size()))),
                 {memory});
}

// Jobs that have half of a node's GPUs usually have half of its CPUs.
bool cpus_are_busy(const auto& level) {
  return level(cpu) >= 0.7 * (std::isnan(level(gpus_taken)) ? 1 : level(gpus_taken));
}

// A collective that waits for a peer spins in a small kernel: utilisation reads 100%, and nothing else moves.
std::optional<Sign> blocked_job(const Trace& trace) {
  const auto when = lasting(trace, [](const auto& level) {
    return level(utilisation) >= 0.95 && level(power) < 0.3 && !(level(sm_activity) > 0.3) &&
           !(level(tensor_activity) > 0.005) && !(level(traffic) > 1e8);
  });
  if (!when) return std::nullopt;
  return sign_of(
      Pattern::blocked_job, trace, *when, static_cast<double>(when->size()),
      fmt::format("For {} a kernel ran {:.0f}% of the time, yet the GPU drew only {:.0f}% of its power limit.",
                  spell_duration(seconds_in(trace, when->size())), 100 * mean(when->of(trace[utilisation])),
                  100 * mean(when->of(trace[power]))),
      {utilisation, power});
}

std::optional<Sign> waiting(Pattern pattern, const Trace& trace, const auto& holds) {
  const auto when = lasting(trace, holds);
  if (!when) return std::nullopt;
  const double busy = mean(when->of(trace[cpu]));
  return sign_of(
      pattern, trace, *when, static_cast<double>(when->size()),
      fmt::format("For {} a kernel ran {:.0f}% of the time{}.", spell_duration(seconds_in(trace, when->size())),
                  100 * mean(when->of(trace[utilisation])),
                  std::isnan(busy) ? "" : fmt::format(", and the node's CPUs were {:.0f}% busy", 100 * busy)),
      {utilisation, cpu});
}

std::optional<Sign> idle_job(const Trace& trace) {
  if (trace.job.empty()) return std::nullopt;
  return waiting(Pattern::idle_job, trace,
                 [](const auto& level) { return level(utilisation) < 0.03 && !cpus_are_busy(level); });
}

std::optional<Sign> input_bottleneck(const Trace& trace) {
  return waiting(Pattern::input_bottleneck, trace, [&](const auto& level) {
    return (!trace.job.empty() || level(memory) > 0.02) && level(utilisation) < 0.6 && cpus_are_busy(level);
  });
}

std::optional<Sign> periodic_stalls(const Trace& trace) {
  const Values& busy = trace[utilisation];
  const double high = quantile(busy, 0.75, Between::nearer);
  if (!(high >= 0.6)) return std::nullopt;
  std::vector<std::size_t> onsets;
  for (std::size_t at = 1; at < busy.size(); ++at) {
    if (busy[at] < 0.7 * high && busy[at - 1] >= 0.7 * high) onsets.push_back(at);
  }
  if (onsets.size() < 5) return std::nullopt;
  Values gaps;
  for (std::size_t next = 1; next < onsets.size(); ++next)
    gaps.push_back(static_cast<double>(onsets[next] - onsets[next - 1]));
  const double period = median(gaps, Between::nearer);
  const auto regular =
      std::ranges::count_if(gaps, [&](double gap) { return std::abs(gap - period) <= std::max(1.0, period / 10); });
  const Stretch when{onsets.front(), std::min(busy.size(), onsets.back() + static_cast<std::size_t>(period))};
  const double lost = 1 - mean(when.of(busy)) / high;
  if (period < 5 || 5 * regular < 4 * std::ssize(gaps) || lost < 0.02) return std::nullopt;
  return sign_of(Pattern::periodic_stalls, trace, when, lost,
                 fmt::format("The work stopped {} times, once every {}, which cost {:.0f}% of the time.", onsets.size(),
                             spell_duration(period * seconds_in(trace, 1)), 100 * lost),
                 {utilisation});
}

}  // namespace

std::vector<Sign> signs_in(const Trace& trace) {
  std::vector<Sign> signs;
  for (const auto find :
       {thermal_throttling, memory_leak, near_oom, blocked_job, idle_job, input_bottleneck, periodic_stalls}) {
    if (auto sign = find(trace)) signs.push_back(std::move(*sign));
  }
  return signs;
}

std::string spell_duration(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return seconds < 172'800 ? fmt::format("{:.1f} h", seconds / 3600) : fmt::format("{:.1f} days", seconds / 86'400);
}

}  // namespace sanity::monitor
