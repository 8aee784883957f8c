#include "report/flags.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

namespace sanity::report {
namespace {

struct Criterion {
  const char* counter;
  std::int64_t at_least;
  std::string_view reason;
};

// NVIDIA's criteria for a return.
constexpr auto rma_criteria = std::to_array<Criterion>({
    {"remap_failed", 1, "a row remap failed"},
    {"sram_threshold_exceeded", 1, "SRAM errors are over NVIDIA's threshold"},
    {"retired_pages", 60, "60 pages or more are retired"},
});

// These may rise once in a healthy GPU's life, but not week after week.
constexpr auto rare_rises = std::to_array<std::pair<const char*, std::string_view>>({
    {"ecc_uncorrected", "uncorrected ECC errors"},
    {"sram_uncorrected", "uncorrected SRAM errors"},
    {"remapped_rows", "rows remapped"},
    {"retired_pages", "pages retired"},
});

constexpr std::int64_t notable_corrected_errors = 1000;

constexpr std::int64_t fewest_jobs = 10;
constexpr std::int64_t fewest_failures = 5;
constexpr int fewest_failing_users = 3;
constexpr double lowest_failure_rate = 0.02;
// Among thousands of healthy nodes, some are three standard deviations off by chance.
constexpr double fewest_deviations = 5;

std::vector<std::int64_t> rises_of(const store::DeviceProfile& device, const char* counter) {
  const auto found = device.weekly_rises.find(counter);
  std::vector<std::int64_t> weeks = found == device.weekly_rises.end() ? std::vector<std::int64_t>() : found->second;
  weeks.resize(4);
  return weeks;
}

std::int64_t sum_of(const std::vector<std::int64_t>& weeks) {
  return std::reduce(weeks.begin(), weeks.end());
}

double rate_elsewhere(const store::UserJobs& everywhere, const store::UserJobs& here) {
  const std::int64_t jobs = everywhere.jobs - here.jobs;
  return jobs > 0 ? static_cast<double>(everywhere.failed - here.failed) / static_cast<double>(jobs) : 0;
}

void add_to(store::UserJobs& sum, const store::UserJobs& more) {
  sum.jobs += more.jobs;
  sum.failed += more.failed;
}

// A whole fleet may be observed to fail, so what the node's other devices measured is left to its history.
store::NodeIncident only_what_failed(const store::NodeIncident& incident) {
  store::NodeIncident brief = incident;
  std::erase_if(brief.measurements, [&](const Measurement& measurement) {
    return std::ranges::none_of(incident.findings, [&](const Finding& finding) {
      const std::string& label = measurement.device.label;
      return finding.check == measurement.check && (label.empty() || finding.device.empty() || label == finding.device);
    });
  });
  return brief;
}

// The latest incident of that kind for each of the checks, the latest first.
store::NodeIncidents evidence_of(std::set<std::string> checks, const store::NodeIncidents& incidents,
                                 store::IncidentKind kind) {
  store::NodeIncidents evidence;
  for (std::size_t index = incidents.size(); index-- > 0 && !checks.empty();) {
    const store::NodeIncident& incident = incidents[index];
    if (incident.kind != kind) continue;
    const auto is_its = [&](const std::string& check) { return std::ranges::count(incident.checks, check) > 0; };
    if (std::erase_if(checks, is_its) > 0) evidence.push_back(only_what_failed(incident));
  }
  return evidence;
}

}  // namespace

std::string rma_reason(const store::DeviceProfile& device) {
  for (const Criterion& criterion : rma_criteria) {
    const auto found = device.counters.find(criterion.counter);
    if (found != device.counters.end() && found->second >= criterion.at_least) return std::string(criterion.reason);
  }
  const std::int64_t wrong = sum_of(rises_of(device, store::wrong_results));
  return wrong >= 2 ? fmt::format("wrong results on {} occasions in 4 weeks", wrong) : "";
}

std::string ecc_trend(const store::DeviceProfile& device) {
  for (const auto& [counter, what] : rare_rises) {
    const auto weeks = rises_of(device, counter);
    const auto affected = std::ssize(weeks) - std::ranges::count(weeks, 0);
    if (affected >= 2) return fmt::format("{} in {} of the last 4 weeks, {} in all", what, affected, sum_of(weeks));
  }
  const auto weeks = rises_of(device, "ecc_corrected");
  const std::int64_t before = (sum_of(weeks) - weeks[0]) / 3;
  if (weeks[0] < notable_corrected_errors || weeks[0] < 2 * before) return "";
  return fmt::format("{} corrected ECC errors in the last week, {} a week before", weeks[0], before);
}

void FleetJobs::add(const std::vector<store::UserJobs>& of_node) {
  for (const store::UserJobs& user : of_node) {
    add_to(by_user_[user.user], user);
    add_to(all_, user);
  }
}

std::string FleetJobs::why_suspect(const std::vector<store::UserJobs>& of_node) const {
  store::UserJobs here;
  for (const store::UserJobs& user : of_node) add_to(here, user);
  const auto users = std::ranges::count_if(of_node, [](const store::UserJobs& user) { return user.failed > 0; });
  if (users < fewest_failing_users || all_.jobs - here.jobs < fewest_jobs) return "";

  // The user with the most failures is left out, and the others are expected to fail as often as they do elsewhere.
  const double fleet_rate = rate_elsewhere(all_, here);
  const store::UserJobs* worst = &*std::ranges::max_element(of_node, {}, &store::UserJobs::failed);
  store::UserJobs rest;
  double expected = 0;
  double variance = 0;
  for (const store::UserJobs& user : of_node) {
    if (&user == worst) continue;
    const double rate = std::max({lowest_failure_rate, fleet_rate, rate_elsewhere(by_user_.at(user.user), user)});
    add_to(rest, user);
    expected += static_cast<double>(user.jobs) * rate;
    variance += static_cast<double>(user.jobs) * rate * (1 - rate);
  }
  const double enough = std::max(2 * expected, expected + fewest_deviations * std::sqrt(variance));
  if (rest.jobs < fewest_jobs || rest.failed < fewest_failures || static_cast<double>(rest.failed) < enough) return "";
  return fmt::format("{} of its {} jobs failed, those of {} users; {:.0f}% fail on other nodes", here.failed, here.jobs,
                     users, 100 * fleet_rate);
}

Flags flag_node(const std::string& node, const store::Profile& profile, const store::NodeIncidents& incidents,
                const FleetJobs& jobs, const Config& config, std::int64_t now) {
  Flags flags;
  const auto add = [&](FlagKind kind, const std::string& device, std::string summary) {
    if (!summary.empty()) flags.push_back({kind, node, device, std::move(summary)});
  };
  const std::int64_t from = now - config.history.offender_window.count();
  for (const store::DeviceProfile& device : profile.devices) {
    // A CPU is known only by its node and model, so a new one would inherit the old one's flags.
    if (device.replaced || device.label == "cpu") continue;
    add(FlagKind::rma, device.label, rma_reason(device));
    if (profile.time >= from) add(FlagKind::ecc_trend, device.label, ecc_trend(device));
  }
  const store::NodeSummary node_summary = store::make_node_summary(incidents, config.history, now);
  add(FlagKind::repeat_offender, "", node_summary.repeat_offender);
  if (profile.time >= from) add(FlagKind::failing_jobs, "", jobs.why_suspect(profile.jobs));
  const auto add_open = [&](FlagKind kind, store::IncidentKind of, const auto& lead) {
    auto checks = store::open_checks(incidents, of, from);
    if (kind == FlagKind::doubt)
      std::erase_if(checks,
                    [&](const auto& check) { return std::ranges::count(node_summary.suspected_checks, check) == 0; });
    const std::string words = lead(join(checks));
    for (store::NodeIncident& evidence : evidence_of(checks, incidents, of)) {
      const std::string summary =
          fmt::format("{}: {}{}", words, evidence.reason, store::is_drill(evidence) ? " (drill)" : "");
      flags.push_back({kind, node, "", summary, std::move(evidence)});
    }
  };
  add_open(FlagKind::observed, store::IncidentKind::observed,
           [](const auto&) { return "enforcing would have drained it"; });
  add_open(FlagKind::spared, store::IncidentKind::spared,
           [](const auto&) { return "failed, and the brake kept it in service"; });
  add_open(FlagKind::doubt, store::IncidentKind::doubted,
           [](const std::string& checks) { return "awaits an idle retest of " + checks; });
  for (const store::Streak& streak : profile.streaks) {
    if (streak.inconclusive < config.notify.inconclusive_in_a_row || streak.time < from) continue;
    add(FlagKind::inconclusive, "",
        fmt::format("{} {} times in a row: {}", streak.check.empty() ? "the checks" : streak.check, streak.inconclusive,
                    streak.summary));
  }
  std::ranges::stable_sort(flags, {}, &Flag::kind);
  return flags;
}

FaultCase case_of(const std::string& node, const Flags& flags) {
  FaultCase fault{.node = node};
  for (const Flag& flag : flags) {
    if (flag.kind == FlagKind::rma && fault.rma.empty()) fault.rma = flag.device + ": " + flag.summary;
    if (flag.kind == FlagKind::repeat_offender) fault.repeat_offender = flag.summary;
  }
  return fault;
}

void advise_on_suspect(Flags& flags) {
  for (Flag& flag : flags) {
    if (flag.kind != FlagKind::observed && flag.kind != FlagKind::spared) continue;
    FaultCase fault = case_of(flag.node, flags);
    fault.evidence = &*flag.evidence;
    flag.next = step_for_suspect(fault);
  }
}

}  // namespace sanity::report
