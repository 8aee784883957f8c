#include <array>

#include "core/judge/rules/counters.hpp"
#include "core/judge/rules/gpu_rules.hpp"

namespace sanity::inline core::gpu_rules {
namespace {

using namespace counters;
using enum Verdict;

// A rise counts when it reaches both a number and a rate, so that a long job's trickle is not taken for a storm.
struct Rise {
  const char* key;
  std::int64_t at_least;
  double per_second;
  Verdict verdict;
  std::string_view lead;
  std::string_view advice;
  Remedy remedy = Remedy::none;
};

// Of the rows for one counter, the first that applies is reported.
constexpr auto rises = std::to_array<Rise>({
    {"sram_uncorrected", 1, 0, fault, "uncorrected ECC errors in SRAM", "; reset the GPU", Remedy::gpu_reset},
    {"ecc_uncorrected", 1, 0, fault, "uncorrected ECC errors", "; reset the GPU", Remedy::gpu_reset},
    {"ecc_corrected", 10'000, 100, fault, "ECC storm, corrected errors", "; reset the GPU and test its memory"},
    {"ecc_corrected", 1000, 0, warn, "corrected ECC errors", ""},
    {"remapped_rows", 1, 0, warn, "rows remapped", ""},
    {"retired_pages", 1, 0, warn, "pages retired", ""},
    {"pcie_replays", 100, 8.0 / 60, warn, "PCIe replays", "; reseat it if they go on"},
    {"nvlink_recoveries", 1, 0, warn, "NVLink recoveries", ""},
    {"nvlink_errors", 1000, 1, warn, "NVLink errors", ""},
});

constexpr std::string_view held = "held.";

// The prolog's reading of the same GPU, with its time.
Reading at_prolog(const Reading& gpu, const Look& look, const RuleContext& context) {
  const Look prolog(context.at_prolog);
  if (!context.epilog || fact(prolog.node, "boot") != fact(look.node, "boot")) return {};
  for (Reading before : prolog.gpus) {
    if (fact(before, "uuid") != fact(gpu, "uuid") || number(before, "own") == 0) continue;
    before.numbers["read_at"] = number(prolog.node, "read_at");
    return before;
  }
  return {};
}

// An error of SRAM is in the total too.
bool is_told(const Rise& rule, const std::vector<std::string_view>& told) {
  const std::string_view key = rule.key;
  return std::ranges::count(told, key) > 0 ||
         (key == "ecc_uncorrected" && std::ranges::count(told, "sram_uncorrected") > 0);
}

// A fault is held until a reset, a reboot or a resume. Otherwise a look that drains nothing would use it up.
void judge_rises(const Reading& now, const Reading& prolog, Reading& memory, Symptoms& symptoms) {
  std::vector<std::string_view> told;
  for (const Rise& rule : rises) {
    const auto reaches = [&](const Reading& before) {
      const std::int64_t seconds = std::max<std::int64_t>(1, number(now, "read_at") - number(before, "read_at"));
      const std::int64_t count = rise(before, now, rule.key);
      const bool fast = static_cast<double>(count) >= rule.per_second * static_cast<double>(seconds);
      return count >= rule.at_least && fast ? count : 0;
    };
    const std::string hold = std::string(held) + rule.key;
    if (now.numbers.contains(rule.key) && number(now, rule.key) < number(memory, rule.key)) memory.numbers.erase(hold);
    const std::int64_t in_job = reaches(prolog);
    std::int64_t count = reaches(memory);
    if (rule.verdict == fault) {
      count = std::max(count + number(memory, hold), in_job);
      if (count > 0) memory.numbers[hold] = count;
    }
    if ((count == 0 && in_job == 0) || is_told(rule, told)) continue;
    told.emplace_back(rule.key);
    symptoms.push_back({now.subject, rule.verdict,
                        in_job > 0 ? fmt::format("{}: {} during the job{}", rule.lead, in_job, rule.advice)
                                   : fmt::format("{}: {} new{}", rule.lead, count, rule.advice),
                        in_job > 0 && rule.verdict == fault ? Cause::hardware : Cause::none});
    symptoms.back().remedy = rule.remedy;
  }
}

}  // namespace

void forget(Reading& memory, const std::string& boot, bool resumed) {
  const bool rebooted = fact(memory, "boot") != boot;
  std::erase_if(memory.numbers, [&](const auto& entry) {
    if (entry.first == "most_nvlinks") return resumed;
    return rebooted || (resumed && entry.first.starts_with(held));
  });
  memory.facts["boot"] = boot;
}

Symptoms judge_changes(const Reading& gpu, const Look& look, const RuleContext& context, Reading& memory) {
  Symptoms symptoms;
  Reading now = gpu;
  now.numbers["read_at"] = number(look.node, "read_at");
  const Reading prolog = at_prolog(gpu, look, context);
  judge_rises(now, prolog, memory, symptoms);

  // A total says nothing of when, so it is mentioned once and drains nothing.
  if (number(now, "ecc_uncorrected") > 0 && !memory.numbers.contains("ecc_uncorrected") && prolog.subject.empty()) {
    symptoms.push_back(
        {gpu.subject, warn,
         fmt::format("uncorrected ECC errors: {} before the first look", number(now, "ecc_uncorrected"))});
  }

  if (nvlinks_count(gpu, look)) {
    const std::int64_t active = number(gpu, "nvlinks");
    const std::int64_t most = std::max({number(memory, "most_nvlinks"), number(prolog, "nvlinks"), active});
    if (active < most && context.site.expect.nvlinks == 0 && !is_cut_off(gpu, look)) {
      symptoms.push_back({gpu.subject, fault, fmt::format("NVLink down: {} active, {} before", active, most),
                          active < number(prolog, "nvlinks") ? Cause::hardware : Cause::none, true});
    }
    memory.numbers["most_nvlinks"] = most;
  }

  for (const Rise& rule : rises) {
    if (now.numbers.contains(rule.key)) memory.numbers[rule.key] = number(now, rule.key);
  }
  memory.numbers["read_at"] = number(now, "read_at");
  return symptoms;
}

}  // namespace sanity::inline core::gpu_rules
