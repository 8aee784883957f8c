#include "certify/draining.hpp"

#include <fmt/format.h>

#include "prolog/drains.hpp"
#include "report/brake_switch.hpp"

namespace sanity {

std::string drain_convicted(const Config& config, Certificate& certificate) {
  std::map<std::string, Drain> drains;
  for (const Finding& finding : certificate.convictions) {
    const std::string tail =
        fmt::format(" ({}certify, job {})", finding.drill.empty() ? "" : "drill, ", certificate.job);
    const std::string head = fmt::format("{}{}", drain_prefix, headline(finding));
    drains.insert({finding.node,
                   {finding.node, printable(head, max_drain_reason_bytes - tail.size()) + tail,
                    fmt::format("{}{} {}{}", drain_prefix, finding.check, name_of(finding.verdict), tail)}});
  }
  if (drains.empty()) return "";
  const BrakeSwitch brake = read_brake_switch(config.shared_dir.empty() ? config.state_dir : config.shared_dir);
  if (!certificate.unfinished.empty()) return "it did not finish";
  if (config.policy.mode == Mode::observe || brake.on) return "the checks only observe";
  if (drains.size() >= 3 && 5 * drains.size() >= 4 * certificate.nodes.size()) {
    return "nearly all nodes fail, so suspect a floor or a library first";
  }
  std::vector<Drain> list;
  list.reserve(drains.size());
  for (auto& [node, drain] : drains) list.push_back(std::move(drain));
  try {
    const DrainResult result = drain_nodes(Slurm(config), config.brake, brake.released_at, std::move(list));
    certificate.drained = result.drained;
    return result.spared.empty() ? "" : "the brake spared " + join(result.spared);
  } catch (const SlurmError& error) {
    return error.what();
  }
}

}  // namespace sanity
