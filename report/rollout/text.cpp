// What `rollout` prints in a terminal.
#include <fmt/format.h>

#include "base/dates.hpp"
#include "core/config/hostlist.hpp"
#include "core/model/wording.hpp"
#include "report/rollout/rollout.hpp"

namespace sanity::report {
namespace {

// The page and the JSON have them all.
constexpr std::size_t most_rows_printed = 40;
constexpr std::size_t most_plots_of_a_check = 4;

void indent(Lines& lines, const Lines& more, std::string_view by = "  ") {
  for (const std::string& line : more) lines.push_back(std::string(by) + line);
}

void add_convictions(Lines& lines, const std::vector<ConvictedNode>& rows) {
  if (rows.empty()) return;
  std::size_t width = std::string_view("(no node)").size();
  for (const ConvictedNode& row : rows) width = std::max(width, std::min<std::size_t>(row.node.size(), 64));
  lines.insert(lines.end(), {"", fmt::format("  {:<{}}  {:<16}  times  jobs  evidence", "node", width, "first")});
  for (const ConvictedNode& row : std::span(rows).first(std::min(rows.size(), most_rows_printed))) {
    lines.push_back(fmt::format(
        "  {:<{}}  {:<16}  {:>5}  {:>4}  {}{}{}{}", row.node.empty() ? "(no node)" : printable(row.node, 64), width,
        format_date(row.first), row.times, row.jobs, printable(headline(row.evidence), 160),
        row.drill ? " (drill)" : "", row.drained ? " (was drained)" : "", row.over ? " (over)" : ""));
  }
  if (rows.size() > most_rows_printed)
    lines.push_back(fmt::format("  and {} more; --json and --html have them all", rows.size() - most_rows_printed));
}

void add_inconclusive(Lines& lines, const std::vector<CheckAdvice>& all) {
  Lines found;
  for (const CheckAdvice& advice : all) {
    if (advice.inconclusive == 0) continue;
    const std::string where =
        advice.inconclusive_on.empty() ? "" : " on " + printable(compress_hostlist(advice.inconclusive_on), 80);
    found.push_back(fmt::format("{}: {} of {}{}; mostly {}", name_of_check(advice.check), advice.inconclusive,
                                counted(advice.runs, "run"), where, advice.usual_cause));
  }
  lines.insert(lines.end(), {"", "Inconclusive"});
  indent(lines, found.empty() ? Lines{"No check was."} : found);
}

void add_plots(Lines& lines, const Rollout& rollout) {
  if (rollout.spreads.empty()) return;
  lines.insert(lines.end(), {"", "Figures, each device at its slowest run ('x' stands apart from the others)"});
  std::map<std::string, std::size_t> plotted;
  for (const FigureSpread& spread : rollout.spreads) {
    if (++plotted[spread.series.check] > most_plots_of_a_check) continue;
    const SpreadPlot plot = plot_of(spread, rollout.fitted);
    lines.insert(lines.end(), {"", "  " + title_of(spread)});
    indent(lines, draw(plot), "    ");
    Names legend;
    for (const SpreadPlot::Mark& mark : plot.marks)
      legend.push_back(fmt::format("{} {} {}", mark.letter, mark.name, format_figure(mark.at)));
    if (!legend.empty()) lines.push_back("    " + join(legend, "   "));
    indent(lines, describe_spread(spread, rollout.fitted), "    ");
  }
  for (const auto& [check, count] : plotted) {
    if (count > most_plots_of_a_check)
      lines.push_back(
          fmt::format("  --html has {} of {}.", counted(count - most_plots_of_a_check, "more plot"), check));
  }
}

}  // namespace

std::string to_text(const Rollout& rollout) {
  Lines lines = {fmt::format("From {} to {}, on {}", format_date(rollout.since), format_date(rollout.until),
                             counted(rollout.node_count, "node"))};
  for (const std::string& note : rollout.notes) lines.push_back("  Note: " + printable(note, 400));
  if (!rollout.has_evidence()) return join(lines, "\n") + "\n" + rollout.conclusion + "\n";
  indent(lines, describe_jobs(rollout));
  lines.insert(lines.end(), {"", "Drains and requeues"});
  indent(lines, describe_actions(rollout));
  add_convictions(lines, rollout.would.nodes);
  add_inconclusive(lines, rollout.advice);
  add_plots(lines, rollout);
  lines.insert(lines.end(), {"", "Advice"});
  for (const CheckAdvice& advice : rollout.advice)
    lines.push_back(fmt::format("  {:<16} {}", name_of_check(advice.check), advice.text));
  lines.insert(
      lines.end(),
      {"", rollout.conclusion,
       "'sanity-check rollout --drop-in' prints this file alone, for sanity-check.conf.d/70-rollout.conf:", ""});
  return join(lines, "\n") + "\n" + drop_in_of(rollout);
}

}  // namespace sanity::report
