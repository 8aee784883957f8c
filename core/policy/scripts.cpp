#include "core/policy/scripts.hpp"

#include <algorithm>

namespace sanity::inline core {
namespace {

// A node without a disk forgets its past when it reboots, and then only Slurm's reason is left to go by.
bool may_have_drained(const SiteScript& script, const ScriptOccasion& occasion, const ScriptPasts& pasts) {
  const auto past = pasts.find(script.name);
  if (past != pasts.end() && past->second.to_prove) return true;
  if (!script.drains || !occasion.drain || occasion.drain->worst.check != "host") return false;
  return occasion.drain->brief ? past == pasts.end() : occasion.drain->worst.detail.starts_with(script.name + " ");
}

bool has_rested(const SiteScript& script, std::int64_t now, const ScriptPasts& pasts) {
  const auto past = pasts.find(script.name);
  if (past == pasts.end() || past->second.failing) return true;
  return now < past->second.swept_at || now - past->second.swept_at >= script.interval_seconds;
}

bool is_due(const SiteScript& script, const ScriptOccasion& occasion, const ScriptPasts& pasts) {
  if (follows_job_start(occasion.stage) || (occasion.only_required && !script.required)) return false;
  switch (occasion.stage) {
    case Stage::prolog:
    case Stage::run:
      return runs_in(script, ScriptStage::prolog);
    case Stage::sweep:
      return runs_in(script, ScriptStage::sweep) && !occasion.out_of_service && has_rested(script, occasion.now, pasts);
    case Stage::retest:
      // The others are the retest's partners, or were never drained.
      return script.stages.empty() || (occasion.out_of_service && (runs_in(script, ScriptStage::resume) ||
                                                                   may_have_drained(script, occasion, pasts)));
    default:
      return script.stages.empty();
  }
}

}  // namespace

bool runs_in(const SiteScript& script, ScriptStage stage) {
  return script.stages.empty() || std::ranges::count(script.stages, stage) > 0;
}

std::vector<SiteScript> scripts_due(const Site& site, const ScriptOccasion& occasion, const ScriptPasts& pasts) {
  std::vector<SiteScript> due = site.scripts;
  std::erase_if(due, [&](const SiteScript& script) { return !is_due(script, occasion, pasts); });
  return due;
}

ScriptPast after_run(ScriptPast past, const SiteScript& script, const ScriptOccasion& occasion, Verdict verdict) {
  if (occasion.stage == Stage::sweep && script.interval_seconds > 0) past.swept_at = occasion.now;
  past.failing = is_failure(verdict);
  // A `retest` that passes must not let the `resume` after it off.
  const bool proved = verdict == Verdict::pass && occasion.stage != Stage::retest;
  past.to_prove = past.failing || (past.to_prove && !proved);
  return past;
}

bool requires_scripts(const Config& config) {
  const auto has_one = [](const Site& site) { return std::ranges::any_of(site.scripts, &SiteScript::required); };
  return has_one(config.site) || std::ranges::any_of(config.node_groups, has_one, &NodeGroup::site);
}

std::chrono::seconds time_for_scripts(const Config& config, const std::string& node, Stage stage) {
  const bool any = stage == Stage::retest || stage == Stage::sweep;
  std::chrono::seconds longest{};
  for (const SiteScript& script : site_of(config, node).scripts) {
    if (any || is_due(script, {.stage = stage}, {}))
      longest = std::max(longest, std::chrono::seconds(script.timeout_seconds) + time_to_stop_script);
  }
  return longest;
}

}  // namespace sanity::inline core
