// The sentences that rollout's text and its page share.
#include <algorithm>

#include <fmt/format.h>

#include "base/dates.hpp"
#include "base/statistics.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/config/hostlist.hpp"
#include "report/rollout/rollout.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t most_named_apart = 5;

std::string describe_brake(const BrakeReplay& brake) {
  if (brake.tripped_at != 0) {
    return fmt::format("The brake would have tripped at {}, and kept {} in service: {}.", format_date(brake.tripped_at),
                       counted(brake.spared.size(), "node"), printable(compress_hostlist(brake.spared), 120));
  }
  return fmt::format(
      "The brake would not have tripped: at most {} of its {} drains in a window, and {} of its {} in all.",
      brake.most_in_window, brake.window_limit, brake.most_at_once, brake.total_limit);
}

std::string describe_margin(const FigureSpread& spread) {
  const double slowest = spread.healthy.front().slowest;
  const double threshold = std::max(spread.series.floor, spread.peer_limit(spread.series.tolerance));
  const std::string figures =
      fmt::format("Median {}, slowest healthy run {}", format_figure(spread.median), format_figure(slowest));
  if (threshold <= 0) return figures + ".";
  return fmt::format("{}: {:.0f}% {} the {}{}.", figures, 100 * std::abs(slowest / threshold - 1),
                     slowest < threshold ? "BELOW" : "above",
                     threshold == spread.series.floor ? "floor" : "limit by peers",
                     spread.series.drains ? "" : ", which only warns");
}

}  // namespace

std::string name_of_check(const std::string& check) {
  return check.empty() ? "the gate" : check;
}

std::string title_of(const FigureSpread& spread) {
  const FigureSeries& series = spread.series;
  Names parts;
  for (const std::string* part : {&series.model, &series.workload, &series.limits}) {
    if (!part->empty()) parts.push_back(printable(*part, 60));
  }
  const std::string_view device = is_gpu(series.kind) ? "GPU" : "CPU";
  return fmt::format("{} of {}, in {}: {}", series.check,
                     counted(spread.healthy.size() + spread.apart.size(), spread.is_collective() ? "job" : device),
                     find_check(series.check).figure.unit, join(parts));
}

Lines describe_jobs(const Rollout& rollout) {
  const Observations& seen = rollout.seen;
  if (seen.seconds_added.empty()) return {"No job was checked."};
  Lines lines = {
      fmt::format("{} {} checked. That added {:.1f} s at the median, {:.1f} s at the 95th percentile and {:.1f} s at "
                  "most: {} node-hours in all.",
                  counted(seen.jobs, "job"), seen.jobs == 1 ? "was" : "were", median(seen.seconds_added),
                  quantile(seen.seconds_added, 0.95), std::ranges::max(seen.seconds_added),
                  format_figure(rollout.node_hours_added()))};
  if (rollout.is_sampled())
    lines.push_back(fmt::format(
        "These figures, the runs and the plots are estimated from {} drawn by lot. Every failure is counted.",
        counted(seen.jobs_read, "job")));
  return lines;
}

Lines describe_actions(const Rollout& rollout) {
  const WouldHave& would = rollout.would;
  Names actions;
  if (!would.drained.empty())
    actions.push_back(fmt::format("drained {} ({})", counted(would.drained.size(), "node"),
                                  printable(compress_hostlist(would.drained), 120)));
  for (const auto& [action, count] : would.jobs)
    actions.push_back(fmt::format("{} {}", name_of(action), counted(count, "job")));
  Lines lines = {actions.empty() ? "Enforcing would have changed nothing."
                                 : "Enforcing would have " + join(actions, ", and ") + "."};
  if (would.jobs_on_drained_nodes > 0)
    lines.push_back(fmt::format("{} ran on a node that would by then have been drained.",
                                counted(would.jobs_on_drained_nodes, "more job")));
  lines.push_back(describe_brake(would.brake));
  return lines;
}

Lines describe_spread(const FigureSpread& spread, const FittedThresholds& fitted) {
  Lines lines;
  if (!spread.healthy.empty()) lines.push_back(describe_margin(spread));
  if (spread.runs > std::ssize(spread.healthy) + std::ssize(spread.apart) && !spread.healthy.empty()) {
    const double tolerance = fitted_limits(spread.series, fitted).tolerance;
    lines.push_back(fmt::format(
        "From run to run, 19 in 20 drop by {:.1f}% at most, and the tolerance is {:.0f}%{}.", 100 * spread.run_drop,
        100 * spread.series.tolerance,
        tolerance == spread.series.tolerance ? "" : fmt::format(" ({:.0f}% in the drop-in)", 100 * tolerance)));
  }
  Names apart;
  for (const PlottedDevice& device : std::span(spread.apart).first(std::min(spread.apart.size(), most_named_apart))) {
    apart.push_back(printable(fmt::format("{} {}{}", trim(device.node + " " + device.label),
                                          format_figure(device.slowest), device.drill ? " (drill)" : ""),
                              100));
  }
  if (spread.apart.size() > apart.size())
    apart.push_back(fmt::format("and {} more", spread.apart.size() - apart.size()));
  if (!apart.empty()) lines.push_back("Apart from the others: " + join(apart) + ".");
  return lines;
}

}  // namespace sanity::report
