#include "tools/certify/drain_choice.hpp"

#include <fmt/format.h>

namespace sanity::certify {
namespace {

Drain drain_for(const Finding& finding, const std::string& job) {
  const std::string tail = fmt::format(" ({}certify, job {})", finding.drill.empty() ? "" : "drill, ", job);
  return {finding.node, drain_reason(finding, tail),
          fmt::format("{}{} {}{}", drain_prefix, finding.check, name_of(finding.verdict), tail)};
}

}  // namespace

DrainChoice choose_drains(const Certificate& certificate, const Plan& plan) {
  if (certificate.convictions.empty()) return {};
  if (!certificate.unfinished.empty()) return {.obstacle = "it did not finish"};
  if (plan.mode == Mode::observe) return {.obstacle = "the checks only observe"};

  DrainChoice choice;
  std::map<std::string, const Finding*> gravest;
  for (const Finding& finding : certificate.convictions) {
    if (std::ranges::count(plan.observed, finding.check) > 0) continue;
    const Finding*& kept = gravest[finding.node];
    if (kept == nullptr || finding.verdict > kept->verdict) kept = &finding;
  }
  for (const Finding& finding : certificate.convictions) {
    if (!gravest.contains(finding.node)) choice.obstacle = finding.check + " only observes";
  }
  // A node that was out of service is no sign that the checks can be passed.
  const std::size_t tested = std::ranges::count_if(
      certificate.nodes, [&](const GradedNode& node) { return node.lost.empty() || gravest.contains(node.name); });
  if (is_nearly_all(gravest.size(), tested)) {
    return {.obstacle = "nearly all nodes fail, so suspect a floor or a library first"};
  }
  for (const auto& [node, finding] : gravest) choice.drains.push_back(drain_for(*finding, certificate.job));
  return choice;
}

}  // namespace sanity::certify
