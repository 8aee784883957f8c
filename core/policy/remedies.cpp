#include "core/policy/remedies.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "core/model/occupant.hpp"
#include "core/policy/decision.hpp"

namespace sanity::inline core {
namespace {

bool any_gpu(const Measurements& look, const auto& is_so) {
  return std::ranges::any_of(
      look, [&](const Measurement& one) { return one.check == "gpu" && std::ranges::any_of(one.readings, is_so); });
}

}  // namespace

bool may_be_remedied(const DrainReason& drain) {
  const Finding& worst = drain.worst;
  if (drain.certify || drain.wrong_since || worst.check.empty() || !worst.drill.empty() || is_not_ready(worst))
    return false;
  if (find_check(worst.check).kind == CheckKind::passive) return worst.check == "gpu" || worst.check == "kernel-log";
  return worst.reason == Reason::hung || worst.reason == Reason::device_error;
}

Remedy remedy_asked_for(const Findings& findings) {
  Remedy most = Remedy::none;
  for (const Finding& finding : findings) {
    if (!is_failure(finding.verdict) || is_not_ready(finding)) continue;
    if (finding.remedy == Remedy::none || !finding.drill.empty()) return Remedy::none;
    most = std::max(most, finding.remedy);
  }
  return most;
}

RemedyChoice choose_remedy(const RemedySettings& settings, const Measurements& look, const Findings& findings,
                           Remedy tried) {
  const Remedy asked = remedy_asked_for(findings);
  if (asked == Remedy::none) return {};
  const auto is_blind = [](const Finding& f) { return f.verdict == Verdict::inconclusive && f.device.empty(); };
  if (const auto blind = std::ranges::find_if(findings, is_blind); blind != findings.end())
    return {.why_not = headline(*blind)};
  if (any_gpu(look,
              [](const Reading& gpu) { return !occupants_of(gpu).empty() || counters::number(gpu, "processes") > 0; }))
    return {.why_not = "a process is still on one of its GPUs"};

  // nvidia-smi leaves a GPU without its MIG instances, which only the site's own scripts can make again.
  const bool loses_instances = settings.reset_command.empty() &&
                               any_gpu(look, [](const Reading& gpu) { return counters::number(gpu, "mig") == 1; });
  if (asked == Remedy::gpu_reset && tried == Remedy::none && settings.gpu_reset && !loses_instances)
    return {Remedy::gpu_reset};
  if (tried == Remedy::reboot) return {.why_not = "a reboot has not helped"};
  if (!settings.reboot) return {.why_not = "it needs a reboot, and remedies.reboot is off"};
  return {Remedy::reboot};
}

std::string remedy_limit_reached(const RemedySettings& settings, const RemedyAttempts& attempts,
                                 const std::string& node, std::int64_t now) {
  // A clock that was set back must not give the node a clean record.
  const auto own = std::ranges::count_if(attempts, [&](const RemedyAttempt& attempt) {
    return attempt.node == node && now - attempt.time <= settings.window.count();
  });
  if (own >= settings.max_per_node) return fmt::format("it has had {}, which is remedies.max_per_node", own);
  const auto under_way = std::ranges::count_if(attempts, [&](const RemedyAttempt& attempt) {
    return attempt.node != node && !attempt.over && std::abs(now - attempt.time) <= settings.timeout.count();
  });
  if (under_way >= settings.max_at_once) return fmt::format("{} under way, which is remedies.max_at_once", under_way);
  return "";
}

}  // namespace sanity::inline core
