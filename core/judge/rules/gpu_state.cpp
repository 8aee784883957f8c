#include <array>

#include "core/judge/rules/counters.hpp"
#include "core/judge/rules/gpu_rules.hpp"

namespace sanity::inline core::gpu_rules {
namespace {

using namespace counters;
using enum Verdict;

struct Limit {
  const char* key;
  std::int64_t at_least;
  Verdict verdict;
  std::string_view summary;
  Remedy remedy = Remedy::none;
};

// The first three are NVIDIA's criteria for a return.
constexpr auto limits = std::to_array<Limit>({
    {"remap_failed", 1, fault, "row remap failed; RMA candidate"},
    {"sram_threshold_exceeded", 1, fault, "SRAM errors over NVIDIA's threshold; RMA candidate"},
    {"retired_pages", 60, fault, "retired 60 pages or more; RMA candidate"},
    {"remap_pending", 1, fault, "row remap pending; reset the GPU", Remedy::gpu_reset},
    {"retirement_pending", 1, fault, "page retirement pending; reset the GPU", Remedy::gpu_reset},
    {"inforom_corrupt", 1, warn, "InfoROM is corrupt, so its error records cannot be trusted"},
});

struct RecoveryAction {
  Verdict verdict;
  std::string_view need;
  Remedy remedy = Remedy::none;
};

// In the order of nvmlDeviceGpuRecoveryAction_t. Those that warn clear by themselves, or when the IMEX daemon starts.
constexpr auto recovery_actions = std::to_array<RecoveryAction>({
    {pass, ""},
    {fault, "a reset", Remedy::gpu_reset},
    {fault, "a node reboot", Remedy::reboot},
    {warn, "its peer traffic drained"},
    {fault, "a drain and a reset", Remedy::gpu_reset},
    {warn, "its IMEX domain recovered"},
    {fault, "a bus reset", Remedy::reboot},  // a GPU reset is one of the function alone
    {fault, "a system reboot", Remedy::reboot},
});

struct ClockReason {
  std::int64_t bit;
  Verdict sustained;
  bool warns_if_brief;
  std::string_view name;
  std::string_view advice;
};

// All other bits are normal, or the site's own setting. The general 0x8 comes last, since it accompanies the first two.
constexpr auto clock_reasons = std::to_array<ClockReason>({
    {0x40, fault, true, "thermal slowdown in hardware", "check the cooling"},
    {0x80, fault, true, "power brake", "check the power supplies"},
    {0x8, fault, false, "hardware slowdown", "check power and cooling"},
    {0x20, warn, false, "thermal slowdown by the driver", "check the cooling"},
});

class Examination {
 public:
  Examination(const Reading& gpu, const Look& look, const Expect& expect) : gpu_(gpu), look_(look), expect_(expect) {}

  Symptoms run() && {
    memory();
    recovery();
    clocks();
    heat();
    settings();
    pcie();
    std::ranges::move(judge_links(gpu_, look_, expect_), std::back_inserter(symptoms_));
    if (gpu_.facts.contains("unanswered")) add(inconclusive, "not fully read: " + fact(gpu_, "unanswered"));
    return std::move(symptoms_);
  }

 private:
  bool has(const char* key) const { return gpu_.numbers.contains(key); }
  std::int64_t get(const char* key) const { return number(gpu_, key); }
  void add(Verdict verdict, std::string summary) { symptoms_.push_back({gpu_.subject, verdict, std::move(summary)}); }

  // `key` is the reading behind it, by which an epilog tells a new fault from one that the prolog saw.
  Symptom& add(Verdict verdict, const char* key, std::string summary) {
    add(verdict, std::move(summary));
    symptoms_.back().trigger = {key, get(key)};
    return symptoms_.back();
  }

  void memory() {
    for (const Limit& limit : limits) {
      if (get(limit.key) < limit.at_least) continue;
      Symptom& symptom = add(limit.verdict, limit.key, std::string(limit.summary));
      symptom.trigger.second = limit.at_least;
      symptom.remedy = limit.remedy;
    }
  }

  void recovery() {
    const std::int64_t action = get("recovery_action");
    if (action <= 0) return;
    const std::string unknown = fmt::format("recovery action {}", action);
    const auto [verdict, need, remedy] =
        action < std::ssize(recovery_actions) ? recovery_actions.at(action) : RecoveryAction{fault, unknown};
    add(verdict, "recovery_action", fmt::format("needs {}, says the driver", need)).remedy = remedy;
  }

  void clocks() {
    for (const ClockReason& reason : clock_reasons) {
      if ((get("sustained_reasons") & reason.bit) == 0) continue;
      Symptom& slowdown =
          add(reason.sustained, "sustained_reasons", fmt::format("{}, sustained; {}", reason.name, reason.advice));
      slowdown.trigger.second = reason.bit;
      if (reason.sustained == fault) slowdown.reason = Reason::hardware_slowdown;
      return;
    }
    for (const ClockReason& reason : clock_reasons) {
      if (reason.warns_if_brief && (get("clock_reasons") & reason.bit) != 0) {
        add(warn, fmt::format("{}, briefly; {}", reason.name, reason.advice));
      }
    }
  }

  // From Hopper on a limit may be given as a margin, which is a small number and no temperature.
  void heat() {
    constexpr std::int64_t lowest_real_limit = 50;
    const auto reached = [&](const char* key, const char* limit) {
      return get(limit) >= lowest_real_limit && get(key) >= get(limit);
    };
    if ((has("margin_celsius") && get("margin_celsius") <= 0) || reached("celsius", "slowdown_celsius")) {
      add(warn, fmt::format("hot, {} C is at its limit; check the cooling", get("celsius")));
    }
    if (reached("memory_celsius", "memory_limit_celsius")) {
      add(warn, fmt::format("hot memory, {} C, limit {}; check the cooling", get("memory_celsius"),
                            get("memory_limit_celsius")));
    }
  }

  // A setting is the site's business, unless one GPU was left out.
  void settings() {
    if (const auto peers = outdone(gpu_, look_, "power_limit_mw")) {
      add(warn, fmt::format("power limit {} W, peers {}", get("power_limit_mw") / 1000, peers / 1000));
    }
    if (outdone(gpu_, look_, "ecc_enabled") != 0) add(warn, "ECC is off, and on in its peers");
  }

  // A narrower slot may be the node's design, which only the site knows.
  void pcie() {
    const std::int64_t width = get("pcie_width");
    if (width == 0) return;
    if (width < expect_.pcie_width) {
      add(fault, "pcie_width", fmt::format("PCIe x{}, expected x{}; reseat it", width, expect_.pcie_width));
    } else if (expect_.pcie_width == 0 && width < get("max_pcie_width")) {
      add(warn, fmt::format("PCIe x{} of x{}; reseat it, or set expect.pcie_width", width, get("max_pcie_width")));
    }
  }

  const Reading& gpu_;
  const Look& look_;
  const Expect& expect_;
  Symptoms symptoms_;
};

}  // namespace

std::int64_t outdone(const Reading& gpu, const Look& look, const char* key) {
  std::int64_t best = 0;
  for (const Reading& peer : look.gpus) {
    if (fact(peer, "model") == fact(gpu, "model")) best = std::max(best, number(peer, key));
  }
  return gpu.numbers.contains(key) && best > number(gpu, key) ? best : 0;
}

Symptoms judge_state(const Reading& gpu, const Look& look, const Expect& expect) {
  return Examination(gpu, look, expect).run();
}

}  // namespace sanity::inline core::gpu_rules
