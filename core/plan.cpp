#include "core/plan.hpp"

#include <algorithm>

#include "core/catalogue.hpp"

namespace sanity {

Plan make_plan(const Config& config, const Request& request, const std::string& partition, int restart_count) {
  const auto own = std::ranges::find(config.partitions, partition, &Partition::name);
  const Policy& policy = own != config.partitions.end() ? own->policy : config.policy;

  Plan plan{.required = policy.required_checks,
            .requested = !request.checks.empty() && (request.when == When::start || restart_count > 0),
            .mode = policy.mode,
            .on_fail = request.on_fail.value_or(policy.on_fail),
            .on_inconclusive = policy.on_inconclusive,
            .max_restarts = request.max_restarts.value_or(policy.max_restarts),
            .timeout = request.timeout.value_or(policy.timeout)};
  plan.on_required_fail = plan.on_fail == OnFail::warn ? policy.on_fail : plan.on_fail;

  auto chosen = policy.required_checks;
  if (!request.drop_defaults) chosen.insert(chosen.end(), policy.default_checks.begin(), policy.default_checks.end());
  if (plan.requested) chosen.insert(chosen.end(), request.checks.begin(), request.checks.end());
  for (const std::string& name : expand_checks(chosen)) {
    (find_check(name).kind == CheckKind::communication ? plan.collectives : plan.node_checks).push_back(name);
  }

  // A smaller message or a longer run that overstays the budget would weaken a required check.
  for (const auto& [name, value] : request.settings) {
    if (std::ranges::count(plan.required, name.substr(0, name.find('.'))) == 0) plan.settings[name] = value;
  }
  return plan;
}

}  // namespace sanity
