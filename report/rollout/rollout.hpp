// `sanity-check rollout`: whether to enforce, and with which thresholds.
#pragma once

#include <string>
#include <vector>

#include "report/rollout/actions.hpp"
#include "report/rollout/fit.hpp"

namespace sanity::report {

enum class Readiness : std::uint8_t { enforce, refit, too_few_runs, often_inconclusive, keep_observing };
SANITY_NAMES(Readiness, "enforce", "refit", "too-few-runs", "often-inconclusive", "keep-observing")

struct CheckAdvice {
  std::string check;  // empty for the gate as a whole
  Readiness readiness = Readiness::enforce;
  std::string text;
  std::int64_t runs = 0;
  std::int64_t inconclusive = 0;
  std::int64_t false_alarms = 0;
  std::string usual_cause;  // of its being inconclusive
  Names inconclusive_on;
  Names failed;     // the nodes that would still be drained with the drop-in
  Names misjudged;  // healthy ones, which only today's thresholds would drain
};

struct Rollout {
  std::int64_t since = 0;
  std::int64_t until = 0;
  std::size_t node_count = 0;
  Observations seen;
  WouldHave would;
  std::vector<FigureSpread> spreads;
  FittedThresholds fitted;
  std::vector<CheckAdvice> advice;
  Policy policy;         // the site's, of today
  Names observe_checks;  // for the drop-in
  bool can_enforce = false;
  std::string conclusion;
  std::vector<std::string> notes;

  bool has_evidence() const { return seen.jobs > 0 || !would.nodes.empty(); }
  bool is_sampled() const { return seen.jobs_read < seen.jobs; }
  double node_hours_added() const {
    return seen.jobs_read > 0
               ? seen.node_seconds_added / 3600 * static_cast<double>(seen.jobs) / static_cast<double>(seen.jobs_read)
               : 0;
  }
};

Rollout make_rollout(Observations seen, const Fleet& fleet, const Config& config, std::int64_t since, std::int64_t now);

// Every line is printable, whoever wrote the files.
std::string to_text(const Rollout& rollout);
std::string to_json_text(const Rollout& rollout);
std::string rollout_page(const Rollout& rollout);
// A file for sanity-check.conf.d.
std::string drop_in_of(const Rollout& rollout);

// What the text and the page both say.
std::string name_of_check(const std::string& check);
std::string title_of(const FigureSpread& spread);
Lines describe_jobs(const Rollout& rollout);
Lines describe_actions(const Rollout& rollout);
Lines describe_spread(const FigureSpread& spread, const FittedThresholds& fitted);

// A histogram of the devices' slowest runs, over a range that takes in the thresholds.
struct SpreadPlot {
  struct Mark {
    char letter = ' ';
    std::string name;
    double at = 0;
  };

  double low = 0;
  double high = 0;
  std::vector<int> healthy;
  std::vector<int> apart;
  std::vector<Mark> marks;

  std::size_t bin_of(double figure) const;
};

SpreadPlot plot_of(const FigureSpread& spread, const FittedThresholds& fitted);
Lines draw(const SpreadPlot& plot);

}  // namespace sanity::report
