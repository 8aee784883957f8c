#include "report/summary.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/model/wording.hpp"

namespace sanity::report {
namespace {

constexpr std::size_t max_line_bytes = 300;
constexpr std::size_t max_details = 8;

std::string with_drill(const std::string& text, const Finding& finding) {
  return finding.drill.empty() ? text : fmt::format("{} (drill: {})", text, finding.drill);
}

std::string place_of(const Finding& finding) {
  if (finding.node.empty()) return finding.device;
  return finding.device.empty() ? finding.node : finding.node + " " + finding.device;
}

std::string count_devices(const Findings& findings) {
  const bool passive = find_check(findings.front().check).kind == CheckKind::passive;
  const std::string label = passive ? "" : findings.front().device;
  std::set<std::string> places;
  for (const Finding& finding : findings) places.insert(passive ? finding.node : place_of(finding));
  std::string_view noun = label.starts_with("gpu") ? "GPU" : "node";
  if (label == "cpu") noun = "CPU device";
  return counted(std::ssize(places), noun);
}

std::string describe_check(const Check& check, const Findings& own) {
  if (own.size() == 1) {
    const Finding& only = own.front();
    return with_drill(place_of(only).empty() ? only.summary() : place_of(only) + ": " + only.summary(), only);
  }
  if (const auto whole = std::ranges::find(own, "", &Finding::node); whole != own.end()) return whole->summary();
  if (overall(own) == Verdict::skipped) return own.front().summary();

  Findings passed;
  std::vector<double> values;
  for (const Finding& finding : own) {
    if (finding.verdict != Verdict::pass) continue;
    passed.push_back(finding);
    if (finding.value) values.push_back(*finding.value);
  }
  if (passed.empty()) return "on " + count_devices(own);
  std::string where = (passed.size() < own.size() ? "passed on " : "on ") + count_devices(passed);
  if (values.empty()) return where;
  std::ranges::sort(values);
  const std::string median =
      fmt::format("{} {}", format_figure(base::median(values, Between::lower)), check.figure.unit);
  if (values.size() == 1) return where + ": " + median;
  return fmt::format("{}: {} ({} to {})", where, median, format_figure(values.front()), format_figure(values.back()));
}

// They run before every job, so while they have nothing to say they share a line.
std::optional<std::string> describe_quiet_passive(const Findings& findings) {
  std::map<std::string_view, Verdict> verdicts;
  Findings own;
  for (const Finding& finding : findings) {
    if (finding.check.empty() || find_check(finding.check).kind != CheckKind::passive) continue;
    verdicts[finding.check] = std::max(verdicts[finding.check], finding.verdict);
    if (finding.verdict >= Verdict::pass) own.push_back(finding);
  }
  if (verdicts.size() < 2 || overall(own) != Verdict::pass) return std::nullopt;
  Lines passed;
  Lines skipped;
  for (const auto& [check, verdict] : verdicts) (verdict == Verdict::pass ? passed : skipped).emplace_back(check);
  return fmt::format("on {}: {}{}", count_devices(own), join(passed),
                     skipped.empty() ? "" : "; skipped " + join(skipped));
}

// Nodes that share a seed share the command.
void add_commands(Lines& lines, const Findings& findings) {
  std::set<std::string> said;
  for (const Finding& finding : findings) {
    const std::string command = command_to_reproduce(finding);
    if (!command.empty() && said.size() < max_details && said.insert(command).second)
      lines.push_back(printable("  To reproduce: " + command, max_line_bytes));
  }
}

std::string row(std::string_view check, Verdict verdict, const std::string& text) {
  return fmt::format("  {:<15} {:<7} {}", check, name_of(verdict), text);
}

// A joint model has a finding for each GPU's own work, and much later one for the steps that all took together. This
// lists the model in one place. A GPU that trained by itself needs no second line to say that it passed.
Findings with_models_in_one_place(Findings findings) {
  for (const Check& check : checks()) {
    if (check.kind != CheckKind::model) continue;
    const auto is_own = [&](const Finding& f) { return f.check == check.name && !f.device.empty(); };
    const auto whole =
        std::ranges::find_if(findings, [&](const Finding& f) { return f.check == check.name && place_of(f).empty(); });
    const auto gpus = std::ranges::count_if(findings, is_own);
    if (whole == findings.end() || gpus == 0) continue;
    Finding together = std::move(*whole);
    findings.erase(whole);
    together.device = "together";
    if (gpus > 1 || together.verdict != Verdict::pass)
      findings.insert(std::ranges::find_if(std::views::reverse(findings), is_own).base(), std::move(together));
  }
  return findings;
}

}  // namespace

Lines summarize(const Findings& findings) {
  Lines lines;
  Findings details;
  const auto passive = describe_quiet_passive(findings);
  if (passive) lines.push_back(row("passive", Verdict::pass, *passive));
  for (const Check& check : checks()) {
    if (passive && check.kind == CheckKind::passive) continue;
    Findings own;
    std::ranges::copy_if(findings, std::back_inserter(own), [&](const Finding& f) { return f.check == check.name; });
    if (own.empty()) continue;
    lines.push_back(row(check.name, overall(own), describe_check(check, own)));
    if (own.size() == 1) continue;
    // The line above has said this one.
    if (const auto whole = std::ranges::find(own, "", &Finding::node); whole != own.end()) own.erase(whole);
    std::ranges::copy_if(own, std::back_inserter(details), [](const Finding& f) { return f.verdict > Verdict::pass; });
  }
  std::ranges::copy_if(findings, std::back_inserter(details), [](const Finding& f) { return f.check.empty(); });

  std::ranges::stable_sort(details, std::greater<>(), &Finding::verdict);
  for (std::size_t i = 0; i < std::min(details.size(), max_details); ++i) {
    const Finding& finding = details[i];
    lines.push_back(with_drill("  " + (finding.node.empty() ? "" : finding.node + ": ") + headline(finding), finding));
  }
  if (details.size() > max_details) {
    lines.push_back(fmt::format("  and {} more; 'sanity-check report' lists them", details.size() - max_details));
  }
  for (std::string& line : lines) line = printable(line, max_line_bytes);
  add_commands(lines, findings);
  return lines;
}

Lines tabulate(const Findings& findings) {
  const Findings rows = with_models_in_one_place(findings);
  std::size_t check_width = 0;
  std::size_t place_width = 0;
  std::size_t verdict_width = 0;
  for (const Finding& finding : rows) {
    check_width = std::max(check_width, finding.check.size());
    place_width = std::max(place_width, place_of(finding).size());
    verdict_width = std::max(verdict_width, name_of(finding.verdict).size());
  }
  Lines lines;
  for (const Finding& finding : rows) {
    const auto line = fmt::format("  {:<{}}  {:<{}}  {:<{}}  {}", finding.check, check_width, place_of(finding),
                                  place_width, name_of(finding.verdict), verdict_width, finding.summary());
    lines.push_back(printable(with_drill(line, finding), max_line_bytes));
  }
  add_commands(lines, findings);
  return lines;
}

Lines how_to_reproduce(const Findings& findings) {
  Lines lines;
  add_commands(lines, findings);
  return lines;
}

std::string_view in_words(Verdict verdict) {
  constexpr auto words = std::to_array<std::string_view>(
      {"skipped", "passed", "passed with warnings", "inconclusive", "failed", "failed"});
  return words.at(static_cast<std::size_t>(verdict));
}

}  // namespace sanity::report
