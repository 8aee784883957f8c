#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tools/doctor/edits.hpp"
#include "tools/doctor/hook_rules.hpp"
#include "tools/doctor/rules.hpp"
#include "tools/doctor/slurm_files.hpp"

namespace sanity::doctor {
namespace {

// Slurm shows a timeout that is not set as one of the two highest 16-bit numbers, and refuses any higher one.
constexpr long no_timeout = 65534;

long number(const SlurmConf& conf, const std::string& key, long otherwise) {
  const std::string text = lower(setting(conf.settings, key));
  if (text == "infinite" || text == "unlimited") return no_timeout;
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

// HealthCheckNodeState, as this release of Slurm reads it. It ignores a word that it does not know.
struct NodeStateWords {
  Lines states;
  std::string alone;  // START_ONLY or REBOOT_ONLY. With any other word, no command or daemon of Slurm's starts.
  bool cycle = false;
};

NodeStateWords node_state_words(const SlurmConf& conf, int release) {
  NodeStateWords words;
  for (const std::string& typed : split(setting(conf.settings, "HealthCheckNodeState"), ",")) {
    const std::string word = lower(typed);
    // Where the release is not known, a word must not be kept that could be fatal.
    const auto is = [&](std::string_view name, int since) {
      return word == name && (release == 0 || release >= since);
    };
    if (word == "cycle") words.cycle = true;
    if (is("any", 0) || is("idle", 0) || is("alloc", 0) || is("mixed", 0) ||
        is("nondrained_idle", slurm_with_nondrained_idle))
      words.states.push_back(typed);
    if (is("start_only", slurm_with_start_only) || is("reboot_only", slurm_with_reboot_only)) words.alone = typed;
  }
  return words;
}

// What Slurm needs besides to run the sweep regularly on idle nodes. The topic is empty if that is nothing.
Diagnostic judge_schedule(const SlurmConf& conf, const SlurmFacts& slurm, const Config& config) {
  NodeStateWords words = node_state_words(conf, slurm.release());
  const auto has = [&](std::string_view state) { return std::ranges::count(words.states, state, lower) > 0; };
  const bool has_idle =
      words.states.empty() || has("any") || has("idle") || (has("nondrained_idle") && !config.sweep.resume);
  Diagnostic diagnostic;
  Lines lines;
  if (number(conf, "HealthCheckInterval", 0) == 0) {
    diagnostic = {Severity::mistake, "HealthCheckInterval", "It is 0, so the sweep never runs."};
    // From 26.05 it must be longer than the program's timeout.
    const long timeout = std::min(number(conf, "HealthCheckTimeout", 0), no_timeout / 2);
    lines.push_back(fmt::format("HealthCheckInterval={}", std::max(300L, 2 * timeout)));
  }
  if (!has_idle || !words.alone.empty()) {
    diagnostic = {Severity::mistake, "HealthCheckNodeState",
                  words.alone.empty()
                      ? "It leaves out idle or drained nodes, which are those that the sweep is for."
                      : fmt::format("With {} the sweep runs only when slurmd starts, and Slurm allows no other word "
                                    "beside that one.",
                                    words.alone)};
    if (!has("any") && !has("idle")) words.states.emplace_back("IDLE");
    if (words.cycle) words.states.emplace_back("CYCLE");
    lines.push_back("HealthCheckNodeState=" + join(words.states, ","));
  }
  if (!lines.empty()) diagnostic.cure = {CureKind::sweep_schedule, set_in_slurm_conf(slurm, lines)};
  return diagnostic;
}

std::optional<Diagnostic> judge_sweep(const SlurmConf& conf, const SlurmFacts& slurm, const HostFacts& host) {
  const Diagnostic schedule = judge_schedule(conf, slurm, host.config);
  auto diagnostic = judge_hook(sweep_hook, conf, slurm, host);
  if (!diagnostic) return schedule.topic.empty() ? std::nullopt : std::optional(schedule);
  if (host.daemon_runs && host.config.sweep.interval > 0s && diagnostic->severity == Severity::note)
    return std::nullopt;
  if (host.config.sweep.resume) diagnostic->severity = std::max(diagnostic->severity, Severity::warning);
  if (!diagnostic->cure.steps.empty()) add_steps(diagnostic->cure.steps, schedule.cure.steps);
  return diagnostic;
}

std::optional<Diagnostic> judge_flags(const SlurmConf& conf, const SlurmFacts& slurm) {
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
                    {CureKind::prolog_flags, set_in_slurm_conf(slurm, {"PrologFlags=" + join(flags, ",")})}};
}

std::optional<Diagnostic> judge_timeout(const std::string& key, long seconds, const SlurmFacts& slurm,
                                        const HostFacts& host) {
  const long needed = host.config.limits.prolog_budget.count() + enforcing_time.count();
  if (seconds >= std::min(needed, no_timeout)) return std::nullopt;
  const std::string text =
      fmt::format("It is {} s, and a hook may need {} s: limits.prolog_budget, and {} s for calls to Slurm.", seconds,
                  needed, enforcing_time.count());
  if (needed < no_timeout) {
    const std::string line = fmt::format("{}={}", key, std::max(600L, needed));
    return Diagnostic{Severity::mistake, key, text, {CureKind::timeout, set_in_slurm_conf(slurm, {line})}};
  }
  const std::string budget = fmt::format("{}s", Limits().prolog_budget.count());
  return Diagnostic{Severity::mistake,
                    key,
                    text + " Slurm takes no timeout that long.",
                    {CureKind::budget, change_setting(host, "limits.prolog_budget", budget)}};
}

std::optional<Diagnostic> judge_reboot(const SlurmConf& conf, const SlurmFacts& slurm, const RemedySettings& remedies) {
  if (!remedies.reboot) return std::nullopt;
  // A server with eight GPUs takes about that long to boot.
  constexpr long least_resume_timeout = 600;
  Lines faults;
  Lines lines;
  if (setting(conf.settings, "RebootProgram").empty()) {
    faults.emplace_back("Slurm reboots no node without a RebootProgram.");
    lines.emplace_back("RebootProgram=/sbin/reboot");
  }
  if (const long seconds = number(conf, "ResumeTimeout", 60); seconds < least_resume_timeout) {
    faults.push_back(fmt::format(
        "ResumeTimeout is {} s. If a boot takes longer, Slurm takes the drain off before the node is retested.",
        seconds));
    lines.push_back(fmt::format("ResumeTimeout={}", 3 * least_resume_timeout));
  }
  if (faults.empty()) return std::nullopt;
  return Diagnostic{Severity::warning,
                    "remedies.reboot",
                    join(faults, " "),
                    {CureKind::reboot_settings, set_in_slurm_conf(slurm, lines)}};
}

Diagnostics judge_conf(const SlurmConf& conf, const SlurmFacts& slurm, const HostFacts& host) {
  Diagnostics diagnostics;
  const auto add = [&](const std::optional<Diagnostic>& diagnostic) {
    if (diagnostic && std::ranges::count(diagnostics, *diagnostic) == 0) diagnostics.push_back(*diagnostic);
  };
  add(judge_hook(prolog_hook, conf, slurm, host));
  add(judge_hook(epilog_hook, conf, slurm, host));
  add(judge_sweep(conf, slurm, host));
  add(judge_flags(conf, slurm));
  add(judge_reboot(conf, slurm, host.config.remedies));
  // From 25.05 each can have a timeout of its own.
  for (const std::string own : {"PrologTimeout", "EpilogTimeout"}) {
    const std::string key = setting(conf.settings, own).empty() ? "PrologEpilogTimeout" : own;
    add(judge_timeout(key, number(conf, key, no_timeout), slurm, host));
  }
  add(judge_timeout("BatchStartTimeout", number(conf, "BatchStartTimeout", 10), slurm, host));
  return diagnostics;
}

// What is wrong with the running controller alone needs no change to the file.
void add_stale_settings(const SlurmFacts& slurm, const HostFacts& host, Diagnostics& diagnostics) {
  const Diagnostics of_file = diagnostics;
  for (Diagnostic diagnostic : judge_conf(*slurm.running, slurm, host)) {
    // The controller shows PrologEpilogTimeout as the two that it stands for.
    const auto known = [&](const Diagnostic& other) {
      const bool same = other.topic == diagnostic.topic ||
                        (other.topic == "PrologEpilogTimeout" && diagnostic.topic.ends_with("logTimeout"));
      return same && other.severity >= diagnostic.severity;
    };
    if (std::ranges::any_of(of_file, known)) continue;
    diagnostic.text +=
        " That is the running controller's setting, and not this slurm.conf's. See that every host has this file.";
    diagnostic.cure = {CureKind::reconfigure,
                       {to_run({shell_word(host.config.slurm_bin_dir / "scontrol") + " reconfigure"})}};
    diagnostics.push_back(diagnostic);
  }
}

}  // namespace

Diagnostics judge_slurm_conf(const SlurmFacts& slurm, const HostFacts& host) {
  const std::string file = slurm.conf_file;
  if (!slurm.running && !slurm.written) {
    return {
        {Severity::mistake, "slurm.conf",
         fmt::format("{} cannot be read, and {}. Set SLURM_CONF, or slurm.bin_dir.", file, slurm.controller_error)}};
  }
  Diagnostics diagnostics = judge_conf(slurm.written ? *slurm.written : *slurm.running, slurm, host);
  if (slurm.written && slurm.running) add_stale_settings(slurm, host, diagnostics);
  if (!slurm.controller_error.empty()) {
    diagnostics.push_back(
        {Severity::warning, "controller", fmt::format("Only {} was read, since {}.", file, slurm.controller_error)});
  }
  return diagnostics;
}

}  // namespace sanity::doctor
