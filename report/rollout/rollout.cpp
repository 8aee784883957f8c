#include "report/rollout/rollout.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/config/hostlist.hpp"

namespace sanity::report {
namespace {

constexpr std::int64_t fewest_runs_to_judge = 10;
constexpr std::int64_t fewest_to_be_often = 3;
constexpr std::int64_t often_is_one_in = 20;

std::string some_nodes(const Names& nodes) {
  return printable(compress_hostlist(nodes), 120);
}

enum class Place : std::uint8_t { unknown, healthy, apart };

// Where the device that a slow figure names lies among its likes. It is healthy only if the fit would pass it.
Place place_among_likes(const ConvictedNode& row, const Rollout& rollout) {
  if (row.evidence.reason != Reason::slow) return Place::unknown;
  const auto is_it = [&](const PlottedDevice& device) { return device.node == row.node; };
  Place place = Place::unknown;
  for (const FigureSpread& spread : rollout.spreads) {
    if (spread.series.check != row.check) continue;
    if (std::ranges::any_of(spread.apart, is_it))
      return spread.apart.size() < spread.healthy.size() ? Place::apart : Place::unknown;
    const SpeedLimits fitted = fitted_limits(spread.series, rollout.fitted);
    if (fitted.floor >= spread.series.floor && fitted.tolerance <= spread.series.tolerance) continue;
    const auto passes = [&](const Reference& reference) {
      const double least =
          reference.kind == ReferenceKind::floor ? fitted.floor : reference.value * (1 - fitted.tolerance);
      return row.evidence.value.value_or(0) >= least;
    };
    if (std::ranges::any_of(spread.healthy, is_it) && std::ranges::all_of(row.evidence.references, passes))
      place = Place::healthy;
  }
  return place;
}

bool is_often(std::int64_t count, std::int64_t runs) {
  return count >= fewest_to_be_often && count * often_is_one_in >= runs;
}

bool are_many(const Names& nodes, std::size_t checked, const Brake& brake) {
  return std::ssize(nodes) >= fewest_to_be_often &&
         100 * static_cast<double>(nodes.size()) > brake.max_percent * static_cast<double>(checked);
}

// Nodes that today's thresholds have let pass, and that the drop-in's tighter ones would not.
Names slow_by_the_fit(const std::string& check, const Rollout& rollout) {
  std::set<std::string> nodes;
  for (const FigureSpread& spread : rollout.spreads) {
    const FigureSeries& series = spread.series;
    if (series.check != check || spread.is_collective() || !series.drains) continue;
    const SpeedLimits fitted = fitted_limits(series, rollout.fitted);
    const double least = std::max(fitted.floor > series.floor ? fitted.floor : 0,
                                  fitted.tolerance < series.tolerance ? spread.peer_limit(fitted.tolerance) : 0);
    for (const auto* devices : {&spread.healthy, &spread.apart}) {
      for (const PlottedDevice& device : *devices) {
        if (device.slowest < least && !device.drill) nodes.insert(device.node);
      }
    }
  }
  for (const ConvictedNode& row : rollout.would.nodes) {
    if (row.check == check) nodes.erase(row.node);
  }
  return {nodes.begin(), nodes.end()};
}

// Returns the nodes that nothing but the check itself speaks against, also if they have passed since.
Names sort_out_failures(CheckAdvice& advice, const Rollout& rollout) {
  Names unexplained;
  for (const ConvictedNode& row : rollout.would.nodes) {
    if (row.check != advice.check || row.node.empty()) continue;
    const Place place = place_among_likes(row, rollout);
    if (place == Place::healthy) advice.misjudged.push_back(row.node);
    if (row.drained) continue;
    if (place != Place::healthy && !row.over) advice.failed.push_back(row.node);
    if (place == Place::unknown && !row.drill) unexplained.push_back(row.node);
  }
  std::ranges::sort(advice.failed);
  std::ranges::sort(advice.misjudged);
  advice.misjudged.erase(std::ranges::unique(advice.misjudged).begin(), advice.misjudged.end());
  return unexplained;
}

// Such as a fabric that is slow everywhere, or a floor that every node of a large job misses.
std::int64_t jobs_ended_with_no_drain(const std::string& check, const WouldHave& would) {
  const auto row = std::ranges::find_if(would.nodes, [&](const ConvictedNode& each) {
    return each.check == check && each.node.empty() && !each.drill && !each.evidence.by_user;
  });
  return row == would.nodes.end() ? 0 : row->jobs;
}

bool has_lower_floor(const std::string& check, const Rollout& rollout) {
  return std::ranges::any_of(rollout.spreads, [&](const FigureSpread& spread) {
    return spread.series.check == check && fitted_limits(spread.series, rollout.fitted).floor < spread.series.floor &&
           spread.median < spread.series.floor;
  });
}

std::string what_to_repair(const Names& failed) {
  if (failed.empty()) return "";
  return fmt::format(" Repair {} first, or let it drain {}.", some_nodes(failed),
                     failed.size() == 1 ? "that node" : "them");
}

CheckAdvice advise(const std::string& check, const CheckRuns& runs, const Rollout& rollout, const Config& config) {
  CheckAdvice advice{.check = check,
                     .runs = runs.runs,
                     .inconclusive = runs.inconclusive,
                     .false_alarms = runs.false_alarms,
                     .inconclusive_on = {runs.inconclusive_on.begin(), runs.inconclusive_on.end()}};
  if (runs.inconclusive > 0)
    advice.usual_cause =
        std::ranges::max_element(runs.why_inconclusive, {}, [](const auto& why) { return why.second; })->first;
  advice.failed = slow_by_the_fit(check, rollout);
  const Names unexplained = sort_out_failures(advice, rollout);
  const std::size_t checked = runs.nodes.empty() ? rollout.node_count : runs.nodes.size();
  const bool all_below_floor = has_lower_floor(check, rollout);
  const std::int64_t ended = all_below_floor ? 0 : jobs_ended_with_no_drain(check, rollout.would);
  const auto say = [&](Readiness readiness, std::string text) {
    advice.readiness = readiness;
    advice.text = std::move(text);
  };

  if (are_many(unexplained, checked, config.brake)) {
    say(Readiness::keep_observing,
        fmt::format("Keep observing: it fails {} of {}, which points at a setting or at the check. See 'sanity-check "
                    "history {}'.",
                    unexplained.size(), counted(checked, "node"), printable(unexplained.front(), 64)));
  } else if (is_often(ended, rollout.seen.jobs)) {
    say(Readiness::keep_observing,
        fmt::format("Keep observing: it would have ended {} with no node to drain, so they would meet the same again.",
                    counted(ended, "job")));
  } else if (is_often(runs.inconclusive, runs.runs)) {
    const bool unsettled = is_often(runs.inconclusive - runs.settled_by_root, runs.runs);
    const bool ends_jobs = unsettled && config.policy.on_inconclusive == OnInconclusive::fail;
    const char* harm =
        unsettled ? "such a run protects no job" : "root had to repeat them, at the cost of the job's time";
    say(ends_jobs ? Readiness::keep_observing : Readiness::often_inconclusive,
        fmt::format("{}: {} of {} were inconclusive, and {}.{}", ends_jobs ? "Keep observing" : "Enforce, and mend it",
                    runs.inconclusive, counted(runs.runs, "run"),
                    ends_jobs ? "on_inconclusive would end those jobs" : harm, what_to_repair(advice.failed)));
  } else if (all_below_floor) {
    say(Readiness::refit,
        "Enforce only with the drop-in: most devices miss today's floor. Make sure first that they are not all slow "
        "for one reason, such as the cooling." +
            what_to_repair(advice.failed));
  } else if (!advice.misjudged.empty()) {
    say(Readiness::refit,
        fmt::format(
            "Enforce only with the drop-in: today's thresholds would drain {}, whose figures are like the others'.{}",
            some_nodes(advice.misjudged), what_to_repair(advice.failed)));
  } else if (runs.runs < fewest_runs_to_judge) {
    say(Readiness::too_few_runs, fmt::format("Too early to tell: it ran before jobs only {}.{}",
                                             counted(runs.runs, "time"), what_to_repair(advice.failed)));
  } else {
    say(Readiness::enforce,
        advice.failed.empty()
            ? fmt::format("Enforce: after {}, no node is left that it would drain.", counted(runs.runs, "run"))
            : "Enforce." + what_to_repair(advice.failed));
  }
  if (is_often(runs.false_alarms, runs.runs))
    advice.text += fmt::format(" It raised {}, which root's repeat cleared at the cost of the job's time.",
                               counted(runs.false_alarms, "false alarm"));
  return advice;
}

// Many nodes that are slower than their likes, and pass today, may be built or cooled differently.
void fit_to_fleet(Rollout& rollout, const Config& config) {
  rollout.fitted = fit_thresholds(rollout.spreads, rollout.seen, config.thresholds, Tighten::yes);
  for (const auto& [check, runs] : rollout.seen.checks) {
    const Names slow = slow_by_the_fit(check, rollout);
    if (!are_many(slow, runs.nodes.size(), config.brake)) continue;
    rollout.fitted = fit_thresholds(rollout.spreads, rollout.seen, config.thresholds, Tighten::no);
    rollout.notes.push_back(fmt::format(
        "The drop-in tightens nothing, since {} would then fail {}. Repair them, or give them a node group.",
        some_nodes(slow), check));
  }
}

void advise_on_all(Rollout& rollout, const Config& config) {
  const auto runs_of = [&](const std::string& check) {
    const auto found = rollout.seen.checks.find(check);
    return found == rollout.seen.checks.end() ? CheckRuns() : found->second;
  };
  if (const CheckRuns gates = runs_of(""); is_often(gates.inconclusive, gates.runs))
    rollout.advice.push_back(advise("", gates, rollout, config));
  for (const Check& check : checks()) {
    const std::string name(check.name);
    const CheckAdvice advice = advise(name, runs_of(name), rollout, config);
    if (advice.runs > 0 || !advice.failed.empty() || !advice.misjudged.empty()) rollout.advice.push_back(advice);
    const bool unproved =
        advice.runs < fewest_runs_to_judge && std::ranges::count(config.policy.observe_checks, name) > 0;
    if (advice.readiness == Readiness::keep_observing || unproved) rollout.observe_checks.push_back(name);
  }
}

// A partition's own observe_checks stands in the place of the drop-in's, while it may inherit the drop-in's mode.
std::string what_partitions_lack(const Rollout& rollout, const Config& config) {
  Lines lacks;
  for (const Partition& partition : config.partitions) {
    const Names& own = partition.policy.observe_checks;
    if (partition.policy.mode != config.policy.mode || own == config.policy.observe_checks) continue;
    Names missing;
    for (const CheckAdvice& advice : rollout.advice) {
      if (advice.readiness == Readiness::keep_observing && std::ranges::count(own, advice.check) == 0)
        missing.push_back(advice.check);
    }
    if (!missing.empty())
      lacks.push_back(fmt::format("{} to partition {}'s observe_checks", join(missing), printable(partition.name, 60)));
  }
  return join(lacks, ", and ");
}

void conclude(Rollout& rollout, const Config& config) {
  std::set<std::string> failed;
  bool judged = false;
  bool gate_fails = false;
  for (const CheckAdvice& advice : rollout.advice) {
    if (advice.readiness != Readiness::keep_observing) failed.insert(advice.failed.begin(), advice.failed.end());
    judged = judged || (!advice.check.empty() && advice.runs >= fewest_runs_to_judge &&
                        advice.readiness != Readiness::keep_observing);
    gate_fails = gate_fails || (advice.check.empty() && advice.readiness == Readiness::keep_observing);
  }
  if (!rollout.has_evidence()) {
    rollout.conclusion = config.shared_dir.empty()
                             ? "There is nothing to go by. Set shared_dir, and let jobs run for some days."
                             : "There is nothing to go by: no job was checked in this period.";
  } else if (!judged || gate_fails) {
    rollout.conclusion = config.policy.mode == Mode::enforce
                             ? "The site enforces already, though no check has shown in this period that it is ready."
                             : "Keep observing: no check has yet shown that it is ready.";
  } else if (const std::string lack = what_partitions_lack(rollout, config); !lack.empty()) {
    rollout.conclusion = "First add " + lack + ", where the drop-in's list does not reach.";
  } else if (std::ssize(failed) > rollout.would.brake.total_limit) {
    rollout.conclusion = fmt::format("Repair first: {} would be drained, and the brake allows {}.",
                                     counted(failed.size(), "node"), rollout.would.brake.total_limit);
  } else if (rollout.node_count > 0 && 2 * failed.size() > rollout.node_count) {
    rollout.conclusion =
        fmt::format("Repair first: {} of {} would be drained.", failed.size(), counted(rollout.node_count, "node"));
  } else {
    rollout.can_enforce = true;
    rollout.conclusion = "Enforce, with the drop-in";
    if (!rollout.observe_checks.empty())
      rollout.conclusion += ", which goes on observing " + join(rollout.observe_checks);
    rollout.conclusion += failed.empty() ? "."
                                         : fmt::format(". Without a repair, it will drain {}.",
                                                       some_nodes({failed.begin(), failed.end()}));
  }
}

void add_notes(Rollout& rollout, const Config& config) {
  Lines& notes = rollout.notes;
  notes.insert(notes.end(), rollout.seen.notes.begin(), rollout.seen.notes.end());
  if (rollout.until - rollout.since > config.keep_reports.count() + 60)
    notes.emplace_back("The period is longer than keep_reports, so its older jobs are no longer on file.");
  const auto untyped = std::ranges::count_if(rollout.seen.failures, says_nothing_of_actions);
  if (untyped > 0)
    notes.push_back(
        fmt::format("{} led to no action and would have led to none, or an earlier release recorded them: see "
                    "'sanity-check report'.",
                    counted(untyped, "further failure")));
  for (const Partition& partition : config.partitions) {
    if (partition.policy.mode != config.policy.mode)
      notes.push_back(
          fmt::format("Partition {} has a mode of its own, which the drop-in does not change.", partition.name));
  }
}

}  // namespace

Rollout make_rollout(Observations seen, const Fleet& fleet, const Config& config, std::int64_t since,
                     std::int64_t now) {
  Rollout rollout{since, now, fleet.states ? fleet.states->size() : fleet.files.size(), std::move(seen)};
  rollout.notes = fleet.notes;
  rollout.policy = config.policy;
  rollout.would = replay_failures(rollout.seen.failures, fleet, config.brake, since);
  rollout.spreads = spreads_of(rollout.seen);
  fit_to_fleet(rollout, config);
  advise_on_all(rollout, config);
  conclude(rollout, config);
  add_notes(rollout, config);
  return rollout;
}

}  // namespace sanity::report
