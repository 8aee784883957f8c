#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tools/doctor/rules.hpp"
#include "tools/doctor/slurm_files.hpp"

namespace sanity::doctor {
namespace {

struct Hook {
  const char* key;
  const char* program;
  Severity if_absent;
  const char* loss;
};

constexpr Hook sweep_hook = {"HealthCheckProgram", "sweep", Severity::note,
                             "idle nodes are checked only where sanity-checkd runs"};
constexpr auto job_hooks = std::to_array<Hook>({
    {"Prolog", "prolog", Severity::mistake, "no node is checked before a job"},
    {"Epilog", "epilog", Severity::warning, "what breaks under a job is found only by the next one"},
});

// Slurm shows a timeout that is not set as one of the two highest 16-bit numbers.
constexpr long no_timeout = 65534;

long number(const SlurmConf& conf, const std::string& key, long otherwise) {
  const std::string text = setting(conf.settings, key);
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

// Nothing if Slurm runs our program, once.
std::optional<Diagnostic> judge_hook(const Hook& hook, const SlurmConf& conf, const HostFacts& host) {
  const std::string ours = host.program(hook.program);
  const auto found = conf.hooks.find(lower(hook.key));
  const auto programs = found == conf.hooks.end() ? std::vector<HookProgram>() : found->second;
  const auto diagnostic = [&](Severity severity, const std::string& text) {
    return Diagnostic{severity, hook.key, text, "slurm.conf", {fmt::format("{}={}", hook.key, ours)}};
  };
  const auto count = std::ranges::count_if(programs, [&](const auto& p) { return p.target == ours || p.calls_ours; });
  if (count == 1) return std::nullopt;
  if (count > 1)
    return Diagnostic{Severity::mistake, hook.key, fmt::format("{} is run {} times. Keep one.", ours, count)};

  for (const HookProgram& program : programs) {
    const std::string named = program.named;
    // A login node need not have the compute nodes' programs.
    if (program.target.empty() && named == ours) return std::nullopt;
    if (program.target.empty()) {
      return diagnostic(
          host.runs_jobs || named.find("sanity") != std::string::npos ? Severity::mistake : Severity::warning,
          fmt::format("{} does not exist on this host.", named));
    }
    if (program.target.parent_path().filename() == "sanity-check") {
      return diagnostic(Severity::mistake, fmt::format("{} is not this installation's {}.", named, hook.program));
    }
  }
  const std::string value = setting(conf.settings, hook.key);
  if (value.empty()) return diagnostic(hook.if_absent, fmt::format("It is not set, so {}.", hook.loss));
  const std::string text = fmt::format("{} does not run ours, so {}.", value, hook.loss);
  if (const auto star = value.rfind('*'); star != std::string::npos) {
    const std::string link = std::string(value).replace(star, 1, "sanity-check");
    return Diagnostic{hook.if_absent, hook.key, text, "", {fmt::format("ln -s {} {}", ours, link)}};
  }
  return Diagnostic{hook.if_absent, hook.key, text, value, {ours + " || exit"}};
}

std::optional<Diagnostic> judge_sweep(const SlurmConf& conf, const HostFacts& host) {
  const bool never = number(conf, "HealthCheckInterval", 0) == 0;
  const std::string interval = "HealthCheckInterval=300";
  if (auto diagnostic = judge_hook(sweep_hook, conf, host)) {
    if (host.daemon_runs && host.config.sweep.interval > 0s && diagnostic->severity == Severity::note)
      return std::nullopt;
    if (host.config.sweep.resume) diagnostic->severity = std::max(diagnostic->severity, Severity::warning);
    if (never && diagnostic->file == "slurm.conf") diagnostic->lines.push_back(interval);
    return diagnostic;
  }
  if (never) {
    return Diagnostic{
        Severity::mistake, "HealthCheckInterval", "It is 0, so the sweep never runs.", "slurm.conf", {interval}};
  }
  const auto states = split(lower(setting(conf.settings, "HealthCheckNodeState")), ",");
  const auto has = [&](std::string_view state) { return std::ranges::count(states, state) > 0; };
  if (has("any") || has("idle") || states.size() == (has("cycle") ? 1U : 0U)) return std::nullopt;
  if (has("nondrained_idle") && !host.config.sweep.resume) return std::nullopt;
  return Diagnostic{Severity::mistake,
                    "HealthCheckNodeState",
                    "It leaves out idle or drained nodes, which are those that the sweep is for.",
                    "slurm.conf",
                    {fmt::format("HealthCheckNodeState={},IDLE", setting(conf.settings, "HealthCheckNodeState"))}};
}

std::optional<Diagnostic> judge_flags(const SlurmConf& conf) {
  auto flags = split(setting(conf.settings, "PrologFlags"), ",");
  const auto has = [&](std::string_view flag) { return std::ranges::count(flags, lower(flag), lower) > 0; };
  std::vector<std::string> faults;
  if (std::erase_if(flags, [](const std::string& flag) { return lower(flag) == "nohold"; }) > 0) {
    faults.emplace_back("with NoHold");
  }
  const bool implies_alloc = has("Contain") || has("X11") || has("RunInJob");
  for (const std::string needed : {"Alloc", "DeferBatch"}) {
    if (has(needed) || (needed == "Alloc" && implies_alloc)) continue;
    faults.push_back("without " + needed);
    flags.push_back(needed);
  }
  if (faults.empty()) return std::nullopt;
  return Diagnostic{Severity::mistake,
                    "PrologFlags",
                    fmt::format("A job can start before all its nodes are checked {}.", join(faults, " and ")),
                    "slurm.conf",
                    {"PrologFlags=" + join(flags, ",")}};
}

std::optional<Diagnostic> judge_timeout(const std::string& key, long seconds, const Config& config) {
  const long needed = config.limits.prolog_budget.count() + enforcing_time.count();
  if (seconds >= needed) return std::nullopt;
  return Diagnostic{
      Severity::mistake,
      key,
      fmt::format("It is {} s, and a prolog may need {} s: limits.prolog_budget, and {} s for calls to Slurm.", seconds,
                  needed, enforcing_time.count()),
      "slurm.conf",
      {fmt::format("{}={}", key, std::max(600L, needed))}};
}

Diagnostics judge_conf(const SlurmConf& conf, const HostFacts& host) {
  // From 25.05 the prolog can have a timeout of its own.
  const char* key = number(conf, "PrologTimeout", no_timeout) < no_timeout ? "PrologTimeout" : "PrologEpilogTimeout";
  Diagnostics diagnostics;
  for (const auto& diagnostic :
       {judge_hook(job_hooks[0], conf, host), judge_hook(job_hooks[1], conf, host), judge_sweep(conf, host),
        judge_flags(conf), judge_timeout(key, number(conf, key, no_timeout), host.config),
        judge_timeout("BatchStartTimeout", number(conf, "BatchStartTimeout", 10), host.config)}) {
    if (diagnostic) diagnostics.push_back(*diagnostic);
  }
  return diagnostics;
}

}  // namespace

Diagnostics judge_slurm_conf(const SlurmFacts& slurm, const HostFacts& host) {
  const std::string file = slurm.conf_file;
  if (!slurm.running && !slurm.written) {
    return {
        {Severity::mistake, "slurm.conf",
         fmt::format("{} cannot be read, and {}. Set SLURM_CONF, or slurm.bin_dir.", file, slurm.controller_error)}};
  }
  Diagnostics diagnostics = judge_conf(slurm.written ? *slurm.written : *slurm.running, host);
  if (slurm.written && slurm.running) {
    for (Diagnostic diagnostic : judge_conf(*slurm.running, host)) {
      const auto known = [&](const Diagnostic& other) {
        return other.topic == diagnostic.topic && other.severity >= diagnostic.severity;
      };
      if (std::ranges::any_of(diagnostics, known)) continue;
      diagnostic.text +=
          " That is the running controller's setting: if its slurm.conf is right, restart slurmctld and slurmd.";
      diagnostics.push_back(diagnostic);
    }
  }
  if (!slurm.controller_error.empty()) {
    diagnostics.push_back(
        {Severity::warning, "controller", fmt::format("Only {} was read, since {}.", file, slurm.controller_error)});
  }
  for (Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.file == "slurm.conf") diagnostic.file = file;
  }
  return diagnostics;
}

}  // namespace sanity::doctor
