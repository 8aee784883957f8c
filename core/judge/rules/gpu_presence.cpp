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
  bool settles = false;
  bool only_if_own = false;
};

constexpr auto driver_answers = std::to_array<Answer>({
    {8, "GPU power cable is not attached"},
    {9, "driver not loaded", true},
    {11, "GPU interrupts do not arrive"},
    {15, "GPU lost; reboot the node"},
    {16, "GPU needs a reset"},
    {18, "driver mismatch between the kernel module and NVML; reboot the node"},
});

constexpr auto gpu_answers = std::to_array<Answer>({
    {8, "unpowered; check its power cables"},
    {11, "has no interrupts; reboot the node"},
    {15, "lost, fell off the bus; reboot the node"},
    {16, "needs a reset", false, true},
    // Drivers give this for the handle of a GPU that has fallen off the bus.
    {999, "lost, the driver cannot reach it; reboot the node"},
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

void judge_silent(const Reading& gpu, const RuleContext& context, Symptoms& symptoms) {
  const std::string where = gpu.facts.contains("bus_id") ? " (" + fact(gpu, "bus_id") + ")" : "";
  const auto fault = [&](std::string_view summary, bool settles) {
    symptoms.push_back({gpu.subject, Verdict::fault, std::string(summary) + where, cause_of(gpu, context), settles});
  };
  const bool own = number(gpu, "own") == 1;
  const auto* answer = std::ranges::find(gpu_answers, number(gpu, "status"), &Answer::status);
  if (number(gpu, "off_bus") == 1) {
    fault("lost, silent on the PCI bus; reboot the node", false);
  } else if (number(gpu, "unlisted") == 1) {
    fault("missing from the driver, though on the PCI bus", true);
  } else if (answer != gpu_answers.end()) {
    if (own || !answer->only_if_own) fault(answer->summary, answer->settles);
  } else if (own) {
    symptoms.push_back({gpu.subject, Verdict::inconclusive, "cannot be read: " + fact(gpu, "error")});
  }
}

void judge_count(const Look& look, const RuleContext& context, Symptoms& symptoms) {
  const std::int64_t found = std::ssize(look.gpus) + number(look.node, "withheld");
  // Without the driver's word, a GRES of MIG instances cannot be told from one of GPUs.
  const bool gres_is_gpus = look.gpus.empty() || (!uses_mig(look) && !look.node.facts.contains("error"));
  const int gres = gres_is_gpus ? context.gres_gpus : 0;
  const int wanted = std::max(context.site.expect.gpus, gres);
  if (found >= wanted) return;

  Symptom symptom{.verdict = Verdict::fault,
                  .summary = fmt::format("{} missing: found {}, {} {}", counted(wanted - found, "GPU"), found,
                                         wanted == gres ? "Slurm has" : "expected", wanted),
                  .settles = true};
  for (const Reading& known : context.remembered) {
    const std::string bus_id = fact(known, "bus_id");
    const auto is_there = [&](const Reading& gpu) { return fact(gpu, "bus_id") == bus_id; };
    if (number(look.node, "withheld") > 0 || std::ranges::any_of(look.gpus, is_there)) continue;
    symptom.summary += ", none at " + bus_id;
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
  return {"", Verdict::fault, std::string(answer->summary), Cause::none, answer->settles};
}

}  // namespace

bool answers(const Reading& gpu) {
  return !gpu.numbers.contains("status") && number(gpu, "off_bus") == 0 && number(gpu, "unlisted") == 0;
}

Symptoms judge_presence(const Look& look, const RuleContext& context) {
  Symptoms symptoms;
  for (const Reading& gpu : look.gpus) {
    if (!answers(gpu)) judge_silent(gpu, context, symptoms);
  }
  judge_count(look, context, symptoms);
  if (look.node.facts.contains("error") && !look.gpus.empty()) symptoms.push_back(judge_driver(look));
  if (symptoms.empty() && look.node.facts.contains("unmatched")) {
    symptoms.push_back(
        {"", Verdict::inconclusive,
         fmt::format("the job's GPU {} is not among the node's {}", fact(look.node, "unmatched"), look.gpus.size())});
  }
  if (symptoms.empty() && look.node.facts.contains("unmapped") && !look.gpus.empty()) {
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
