// Rollout's JSON, which docs/reference/json.md describes, and the page that draws itself from it.
#include "core/protocol/json.hpp"

#include "base/statistics.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/model/wording.hpp"
#include "report/rollout/rollout.hpp"
#include "report/web/page.hpp"

namespace sanity::report {

SANITY_JSON_FIELDS(BrakeReplay, most_in_window, window_limit, most_at_once, total_limit, tripped_at, spared)
SANITY_JSON_FIELDS(PlottedDevice, node, label, slowest, typical, drill)
SANITY_JSON_FIELDS(FittedFloor, model, tflops, before, median, devices)
SANITY_JSON_FIELDS(CheckAdvice, check, readiness, text, runs, inconclusive, false_alarms, usual_cause, inconclusive_on,
                   failed, misjudged)

namespace {

Json jobs_json(const Rollout& rollout) {
  const std::vector<double>& added = rollout.seen.seconds_added;
  return {{"checked", rollout.seen.jobs},
          {"read", rollout.seen.jobs_read},
          {"estimated", rollout.is_sampled()},
          {"seconds_added", {{"median", median(added)}, {"p95", quantile(added, 0.95)}, {"max", quantile(added, 1)}}},
          {"node_hours_added", rollout.node_hours_added()}};
}

Json would_json(const WouldHave& would) {
  Json json = {{"drained", would.drained},
               {"jobs_on_drained_nodes", would.jobs_on_drained_nodes},
               {"brake", would.brake},
               {"failures", Json::array()}};
  for (const JobAction action : {JobAction::requeued, JobAction::held, JobAction::stopped})
    json[std::string(name_of(action))] = would.jobs.contains(action) ? would.jobs.at(action) : 0;
  for (const ConvictedNode& row : would.nodes) {
    json["failures"].push_back({{"node", row.node},
                                {"check", row.check},
                                {"first", row.first},
                                {"last", row.last},
                                {"times", row.times},
                                {"jobs", row.jobs},
                                {"evidence", row.evidence},
                                {"headline", headline(row.evidence)},
                                {"was_drained", row.drained},
                                {"drill", row.drill},
                                {"over", row.over}});
  }
  return json;
}

Json spread_json(const FigureSpread& spread, const FittedThresholds& fitted) {
  const FigureSeries& series = spread.series;
  const SpreadPlot plot = plot_of(spread, fitted);
  const SpeedLimits with_fit = fitted_limits(series, fitted);
  Json marks = Json::array();
  for (const SpreadPlot::Mark& mark : plot.marks)
    marks.push_back({{"letter", std::string(1, mark.letter)}, {"name", mark.name}, {"at", mark.at}});
  return {
      {"check", series.check},
      {"unit", find_check(series.check).figure.unit},
      {"model", series.model},
      {"workload", series.workload},
      {"limits", series.limits},
      {"runs", spread.runs},
      {"healthy", spread.healthy.size()},
      {"apart", spread.apart},
      {"median", spread.median},
      {"slowest_healthy", spread.healthy.empty() ? Json() : Json(spread.healthy.front())},
      {"deviation", spread.deviation},
      {"run_drop", spread.run_drop},
      {"floor", series.floor},
      {"tolerance", series.tolerance},
      {"peer_limit", spread.peer_limit(series.tolerance)},
      {"fitted_floor", with_fit.floor},
      {"fitted_tolerance", with_fit.tolerance},
      {"title", title_of(spread)},
      {"text", describe_spread(spread, fitted)},
      {"plot",
       {{"low", plot.low}, {"high", plot.high}, {"healthy", plot.healthy}, {"apart", plot.apart}, {"marks", marks}}}};
}

Json rollout_json(const Rollout& rollout) {
  Json figures = Json::array();
  for (const FigureSpread& spread : rollout.spreads) figures.push_back(spread_json(spread, rollout.fitted));
  const Thresholds& thresholds = rollout.fitted.thresholds;
  return {{"since", rollout.since},
          {"until", rollout.until},
          {"node_count", rollout.node_count},
          {"jobs", jobs_json(rollout)},
          {"would_have", would_json(rollout.would)},
          {"figures", figures},
          {"checks", rollout.advice},
          {"fitted",
           {{"floors", rollout.fitted.floors},
            {"gpu_tolerance_percent", thresholds.gpu_tolerance_percent},
            {"cpu_tolerance_percent", thresholds.cpu_tolerance_percent},
            {"network_tolerance_percent", thresholds.network_tolerance_percent},
            {"observe_checks", rollout.observe_checks}}},
          {"can_enforce", rollout.can_enforce},
          {"conclusion", rollout.conclusion},
          {"drop_in", drop_in_of(rollout)},
          {"notes", rollout.notes}};
}

}  // namespace

std::string to_json_text(const Rollout& rollout) {
  return dump_report(rollout_json(rollout));
}

std::string rollout_page(const Rollout& rollout) {
  Json json = rollout_json(rollout);
  json["sentences"] = {{"jobs", describe_jobs(rollout)}, {"actions", describe_actions(rollout)}};
  json["has_evidence"] = rollout.has_evidence();
  return web::assemble({.title = "sanity-check: rollout",
                        .body = web::asset("certificate.html"),
                        .assets = {"certificate.css", "rollout.css", "certificate_parts.js", "rollout.js"},
                        .json = dump(json)});
}

}  // namespace sanity::report
