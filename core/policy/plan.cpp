#include "core/policy/plan.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/policy/scripts.hpp"

namespace sanity::inline core {
namespace {

template <typename Value>
Value within(Plan& plan, Value asked, Value most, std::string_view what) {
  if (asked > most) plan.notes.push_back(fmt::format("The site limits {} to {}.", what, most));
  return std::min(asked, most);
}

// The plugin knows no configuration, so a request is cut down here and not refused at submission.
void take_request(Plan& plan, const Request& request, const Allowance& allowance, int restart_count) {
  if (request.max_restarts) {
    plan.max_restarts = within(plan, *request.max_restarts, allowance.max_restarts, "--sanity-check-max-restarts");
  }
  if (request.timeout) {
    plan.timeout = std::chrono::seconds(
        within(plan, request.timeout->count(), allowance.timeout.count(), "the seconds of --sanity-check-timeout"));
  }
  // The size of the script's job is never the site's to change.
  plan.spares = request.spares;
  plan.usable_spares = within(plan, request.spares, allowance.spares, "the nodes that spares may replace");
  plan.segment = request.segment;
  for (const auto& [name, value] : request.settings) {
    // A smaller message or a longer run that overstays the budget would weaken a required check.
    if (std::ranges::count(plan.required, name.substr(0, name.find('.'))) > 0) {
      plan.notes.push_back(fmt::format("The site requires that check as it is, so {} is ignored.", name));
    } else {
      plan.settings[name] =
          allowance.settings.contains(name) ? within(plan, value, allowance.settings.at(name), name) : value;
    }
  }

  plan.requested = !request.checks.empty() && (request.when == When::start || restart_count > 0);
  if (!plan.requested) return;
  std::vector<std::string> refused;
  for (const std::string& check : request.checks) {
    (!allowance.checks || std::ranges::count(*allowance.checks, check) > 0 ? plan.asked : refused).push_back(check);
  }
  if (!refused.empty()) plan.notes.push_back(fmt::format("The site does not let jobs ask for {}.", join(refused)));
}

}  // namespace

bool Plan::gets_verdict() const {
  const auto is_active = [](const std::string& check) { return find_check(check).kind != CheckKind::passive; };
  return requested || watch != Watch::off || !collectives.empty() || std::ranges::any_of(node_checks, is_active);
}

Plan make_plan(const Config& config, const Request& request, const std::string& partition, int restart_count) {
  const auto own = std::ranges::find(config.partitions, partition, &Partition::name);
  const Policy& policy = own != config.partitions.end() ? own->policy : config.policy;

  Plan plan{.required = policy.required_checks,
            .observed = policy.observe_checks,
            .mode = policy.mode,
            .on_fail = request.on_fail.value_or(policy.on_fail),
            .on_inconclusive = policy.on_inconclusive,
            .max_restarts = policy.max_restarts,
            .timeout = policy.timeout,
            .reuse_pass_for = restart_count == 0 ? policy.reuse_pass_for : std::chrono::seconds(),
            .requeue_to_head = policy.requeue_to_head,
            .hold_nodes_for = policy.hold_nodes_for,
            .requeue_after_fault = policy.requeue_after_fault,
            .drain_if_not_ready = policy.drain_if_not_ready,
            .watch = request.watch.value_or(policy.watch),
            .stall = request.stall.value_or(policy.stall)};
  plan.on_required_fail = plan.on_fail == OnFail::warn ? policy.on_fail : plan.on_fail;
  take_request(plan, request, policy.allowance, restart_count);

  auto chosen = policy.required_checks;
  if (!request.drop_defaults) chosen.insert(chosen.end(), policy.default_checks.begin(), policy.default_checks.end());
  chosen.insert(chosen.end(), plan.asked.begin(), plan.asked.end());
  if (requires_scripts(config)) {
    plan.only_required_scripts = std::ranges::count(expand_checks(chosen), "host") == 0;
    chosen.emplace_back("host");
    plan.required.emplace_back("host");
  }
  for (const std::string& name : expand_checks(chosen)) {
    (is_joint(name) ? plan.collectives : plan.node_checks).push_back(name);
  }
  return plan;
}

}  // namespace sanity::inline core
