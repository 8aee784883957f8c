#include "tools/certify/drain_choice.hpp"

namespace sanity::certify {
DrainChoice choose_drains(const Certificate& certificate, const Plan& plan) {
  if (certificate.convictions.empty()) return {};
  if (!certificate.unfinished.empty()) return {.obstacle = "it did not finish"};

  // A node that was out of service is no sign that the checks can be passed.
  const std::size_t tested = std::ranges::count_if(certificate.nodes, [&](const GradedNode& node) {
    return node.lost.empty() || std::ranges::count(certificate.convictions, node.name, &Finding::node) > 0;
  });
  const auto job = static_cast<std::uint32_t>(std::strtoul(certificate.job.c_str(), nullptr, 10));
  const JobStanding standing{.id = job, .node_count = tested, .certify = true};
  const Decision decision = decide(certificate.convictions, plan, standing);
  DrainChoice choice{decision.drains};
  Plan enforcing = plan;
  enforcing.mode = Mode::enforce;
  enforcing.observed.clear();
  for (const Drain& drain : decide(certificate.convictions, enforcing, standing).drains) {
    if (std::ranges::count(choice.drains, drain.node, &Drain::node) == 0) choice.would_drain.push_back(drain.node);
  }
  for (const Finding& finding : certificate.convictions) {
    if (std::ranges::count(choice.drains, finding.node, &Drain::node) == 0)
      choice.obstacle = is_not_ready(finding) ? "policy.drain_if_not_ready is off" : finding.check + " only observes";
  }
  if (decision.nearly_all_alike) choice.obstacle = "nearly all nodes fail, so suspect a floor or a library first";
  if (plan.mode == Mode::observe) choice.obstacle = "the checks only observe";
  return choice;
}

}  // namespace sanity::certify
