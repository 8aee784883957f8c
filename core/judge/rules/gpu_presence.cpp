#include <array>

#include "core/judge/rules/counters.hpp"
#include "core/judge/rules/gpu_rules.hpp"

namespace sanity::inline core::gpu_rules {
namespace {

using namespace counters;

// One of NVML's return codes. Those not listed are the checker's trouble.
struct Answer {
  std::int64_t status;
  std::string_view summary;
  Remedy remedy = Remedy::none;
  bool settles = false;
  bool only_if_own = false;
};

constexpr auto driver_answers = std::to_array<Answer>({
    {8, "GPU power cable is not attached"},
    {9, "driver not loaded", Remedy::none, true},
    {11, "GPU interrupts do not arrive"},
    {15, "GPU lost; reboot the node", Remedy::reboot},
    {16, "GPU needs a reset", Remedy::gpu_reset},
    {18, "driver mismatch between the kernel module and NVML; reboot the node"},
});

constexpr auto gpu_answers = std::to_array<Answer>({
    {8, "unpowered; check its power cables"},
    {11, "has no interrupts; reboot the node", Remedy::reboot},
    {15, "lost, fell off the bus; reboot the node", Remedy::reboot},
    {16, "needs a reset", Remedy::gpu_reset, false, true},
    // Drivers give this for the handle of a GPU that has fallen off the bus.
    {999, "lost, the driver cannot reach it; reboot the node", Remedy::reboot},
});

bool was_the_jobs(const Reading& gpu, const RuleContext& context) {
  if (context.at_prolog.empty()) return number(gpu, "own") == 1;
  return std::ranges::any_of(context.at_prolog, [&](const Reading& before) {
    const bool same =
        gpu.facts.contains("bus_id") ? fact(before, "bus_id") == fact(gpu, "bus_id") : before.subject == gpu.subject;
    return same && number(before, "own") == 1 && answers(before);
  });
}

Cause cause_of(const Reading& gpu, const RuleContext& context) {
  return context.epilog && was_the_jobs(gpu, context) ? Cause::hardware : Cause::none;
}

bool is_in_gres_conf(const Reading& gpu, const RuleContext& context) {
  return std::ranges::any_of(context.gres.minors,
                             [&](int minor) { return std::to_string(minor) == fact(gpu, "minor"); });
}

// Whether the driver has every GPU that Slurm and the site count, without this card.
bool is_spare_card(const Reading& gpu, const Look& look, const RuleContext& context) {
  const int wanted = std::max({context.site.expect.gpus, context.gres_gpus, context.gres.count});
  const bool may_be_slurms =
      gpu.facts.contains("minor") && (context.gres.minors.empty() || is_in_gres_conf(gpu, context));
  return wanted > 0 && !may_be_slurms && !uses_mig(look) &&
         std::ranges::count_if(look.gpus, answers) + number(look.node, "withheld") >= wanted;
}

// As on a CPU node with an old card for its console.
bool has_only_displays(const Look& look, const RuleContext& context) {
  const auto is_display = [](const Reading& gpu) { return number(gpu, "display") + number(gpu, "driverless") == 2; };
  return context.in_job && !look.gpus.empty() && std::ranges::all_of(look.gpus, is_display) &&
         std::ranges::none_of(look.gpus, [](const Reading& gpu) { return gpu.facts.contains("uuid"); }) &&
         context.remembered.empty() && number(look.node, "job_has_gpus") == 0 &&
         context.site.expect.gpus + context.gres_gpus + context.gres.count == 0;
}

void judge_silent(const Reading& gpu, const Look& look, const RuleContext& context, Symptoms& symptoms) {
  const std::string where = gpu.facts.contains("bus_id") ? " (" + fact(gpu, "bus_id") + ")" : "";
  const auto fault = [&](std::string_view summary, Remedy remedy, bool settles) {
    symptoms.push_back({gpu.subject, Verdict::fault, std::string(summary) + where, cause_of(gpu, context), settles});
    symptoms.back().remedy = remedy;
  };
  const bool own = number(gpu, "own") == 1;
  const auto* answer = std::ranges::find(gpu_answers, number(gpu, "status"), &Answer::status);
  if (number(gpu, "off_bus") == 1) {
    fault("lost, silent on the PCI bus; reboot the node", Remedy::reboot, false);
  } else if (number(gpu, "unlisted") == 1 && is_spare_card(gpu, look, context)) {
    symptoms.push_back({gpu.subject, Verdict::warn, "has no driver, and Slurm has its GPUs without it" + where});
  } else if (number(gpu, "unlisted") == 1) {
    fault("missing from the driver, though on the PCI bus", Remedy::none, true);
  } else if (answer != gpu_answers.end()) {
    if (own || !answer->only_if_own) fault(answer->summary, answer->remedy, answer->settles);
  } else if (own) {
    symptoms.push_back({gpu.subject, Verdict::inconclusive, "cannot be read: " + fact(gpu, "error")});
  }
}

// Those that an earlier look saw. A GPU that is withheld from us could be any of them.
Readings vanished_gpus(const Look& look, const RuleContext& context) {
  if (number(look.node, "withheld") > 0) return {};
  Readings gone = context.remembered;
  std::erase_if(gone, [&](const Reading& known) {
    return std::ranges::any_of(look.gpus, [&](const Reading& gpu) {
      return fact(gpu, "bus_id") == fact(known, "bus_id") || fact(gpu, "uuid") == known.subject;
    });
  });
  return gone;
}

// No count is short, but one may hide a loss: it can be of MIG instances, or of only some of the GPUs.
void judge_vanished(const Readings& gone, const Look& look, const RuleContext& context, Symptoms& symptoms) {
  if (context.resumed || (look.node.facts.contains("error") && !look.gpus.empty())) return;
  const bool uncounted = context.site.expect.gpus == 0 && (context.gres_gpus == 0 || uses_mig(look));
  const bool all_are_gres = context.gres.dynamic || (context.gres.count > 0 && uses_mig(look));
  for (const Reading& known : gone) {
    const bool slurms = is_in_gres_conf(known, context) || (uncounted && all_are_gres);
    // A card is taken out on purpose with the power off.
    if (fact(known, "seen_in") != fact(look.node, "boot") || (!slurms && !uncounted)) continue;
    symptoms.push_back({"", slurms ? Verdict::fault : Verdict::warn,
                        fmt::format("1 GPU missing: none at {}, where this boot had one", fact(known, "bus_id")),
                        slurms ? cause_of(known, context) : Cause::none});
  }
}

void judge_count(const Look& look, const RuleContext& context, Symptoms& symptoms) {
  const std::int64_t found = std::ssize(look.gpus) + number(look.node, "withheld");
  const Readings gone = vanished_gpus(look, context);
  // Without the driver's word, a GRES of MIG instances cannot be told from one of GPUs.
  const bool gres_is_gpus = !uses_mig(look) && (look.gpus.empty() || !look.node.facts.contains("error"));
  const int gres = gres_is_gpus ? std::max(context.gres_gpus, gone.empty() ? 0 : context.gres.count) : 0;
  const int wanted = std::max(context.site.expect.gpus, gres);
  if (found >= wanted) {
    judge_vanished(gone, look, context, symptoms);
    return;
  }

  Symptom symptom{.verdict = Verdict::fault,
                  .summary = fmt::format("{} missing: found {}, {} {}", counted(wanted - found, "GPU"), found,
                                         wanted == gres ? "Slurm has" : "expected", wanted),
                  .settles = true};
  for (const Reading& known : gone) {
    symptom.summary += ", none at " + fact(known, "bus_id");
    symptom.cause = std::max(symptom.cause, cause_of(known, context));
  }
  symptoms.push_back(symptom);
}

Symptom judge_driver(const Look& look) {
  const auto* answer = std::ranges::find(driver_answers, number(look.node, "status"), &Answer::status);
  if (answer == driver_answers.end()) {
    return {"", Verdict::inconclusive,
            fmt::format("{} on the bus, not examined: {}", counted(std::ssize(look.gpus), "GPU"),
                        fact(look.node, "error"))};
  }
  return {.verdict = Verdict::fault,
          .summary = std::string(answer->summary),
          .settles = answer->settles,
          .remedy = answer->remedy};
}

}  // namespace

bool answers(const Reading& gpu) {
  return !gpu.numbers.contains("status") && number(gpu, "off_bus") == 0 && number(gpu, "unlisted") == 0;
}

Symptoms judge_presence(const Look& look, const RuleContext& context) {
  if (has_only_displays(look, context)) {
    return {{"", Verdict::skipped, "this node has only a display adapter, without a driver"}};
  }
  Symptoms symptoms;
  for (const Reading& gpu : look.gpus) {
    if (!answers(gpu)) judge_silent(gpu, look, context, symptoms);
  }
  judge_count(look, context, symptoms);
  if (look.node.facts.contains("error") && !look.gpus.empty()) symptoms.push_back(judge_driver(look));
  if (look.node.facts.contains("driverless")) {
    symptoms.push_back(
        {"", Verdict::warn, "a GPU of another model has no driver (" + fact(look.node, "driverless") + ")"});
  }
  const bool sound = std::ranges::none_of(symptoms, [](const Symptom& s) { return s.verdict > Verdict::warn; });
  if (sound && look.node.facts.contains("unmatched")) {
    symptoms.push_back(
        {"", Verdict::inconclusive,
         fmt::format("the job's GPU {} is not among the node's {}", fact(look.node, "unmatched"), look.gpus.size())});
  } else if (sound && look.node.facts.contains("unmapped") && !look.gpus.empty()) {
    symptoms.push_back({"", Verdict::inconclusive, "only counted: " + fact(look.node, "unmapped")});
  }
  if (symptoms.empty() && look.gpus.empty()) {
    const bool withheld = number(look.node, "withheld") > 0;
    symptoms.push_back(
        {"", Verdict::skipped, withheld ? "no GPU is open to this process" : "this node has no NVIDIA GPU"});
  }
  return symptoms;
}

}  // namespace sanity::inline core::gpu_rules
