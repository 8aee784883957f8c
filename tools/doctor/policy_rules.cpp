// The configuration, and every way in which a right installation can still do nothing about a bad node.
#include <algorithm>

#include <fmt/format.h>

#include "tools/doctor/edits.hpp"
#include "tools/doctor/rules.hpp"

namespace sanity::doctor {
namespace {

Names partitions_where(const Config& config, const std::function<bool(const Policy&)>& holds) {
  Names names;
  for (const Partition& partition : config.partitions) {
    if (holds(partition.policy)) names.push_back(partition.name);
  }
  return names;
}

bool observes(const Policy& policy) {
  return policy.mode == Mode::observe;
}

bool observes_everywhere(const Config& config) {
  return observes(config.policy) && partitions_where(config, observes).size() == config.partitions.size();
}

std::optional<BrakeLoad> tripped_load(const SlurmFacts& slurm, const HostFacts& host) {
  if (!slurm.nodes) return std::nullopt;
  const BrakeFacts& brake = host.brake;
  const BrakeLoad load = load_on(host.config.brake, *slurm.nodes, brake.now, brake.setting.released_at, brake.drains);
  return load.headroom <= 0 ? std::optional(load) : std::nullopt;
}

// The configuration says that the checks act, so a brake that stops them is a mistake until it is released.
std::optional<Diagnostic> judge_brake(const SlurmFacts& slurm, const HostFacts& host) {
  const Config& config = host.config;
  const std::string command = fmt::format("{} brake off{}", shell_word(host.prefix / "bin/sanity-check"),
                                          host.config_was_named ? " --config " + shell_word(config.file) : "");
  const Cure release(CureKind::release_brake, {to_run({command})});
  const Severity severity = observes_everywhere(config) ? Severity::warning : Severity::mistake;
  if (host.brake.damaged) {
    return Diagnostic{severity, "brake",
                      (config.shared_dir / "brake").string() +
                          " says neither on nor off, so each node goes by what it last read there.",
                      release};
  }
  if (host.brake.setting.on) {
    return Diagnostic{severity, "brake",
                      "It is on, so the checks only observe: no node is drained, and no job requeued.", release};
  }
  const auto load = tripped_load(slurm, host);
  if (!load) return std::nullopt;
  if (load->total >= load->most_in_total) {
    return Diagnostic{severity, "brake",
                      fmt::format("It has tripped, so no more nodes are drained: the checks have {} out of service, of "
                                  "at most {}. Resume some, or raise policy.brake.",
                                  counted(load->total, "node"), load->most_in_total)};
  }
  return Diagnostic{severity, "brake",
                    fmt::format("It has tripped, so no more nodes are drained: {} in the last {} s. See that those "
                                "were right, with sanity-check nodes.",
                                counted(load->recent, "drain"), config.brake.window.count()),
                    config.shared_dir.empty() ? Cure() : release};
}

// A site that enforces may still have left out a partition or a check. It chose to, so these are notes.
Diagnostics exceptions_in(const Config& config) {
  Diagnostics diagnostics;
  const auto note = [&](const std::string& topic, const std::string& text, const auto& holds) {
    const auto applies = [&](const Policy& policy) { return !observes(policy) && holds(policy); };
    const Names partitions = partitions_where(config, applies);
    if (applies(config.policy)) {
      diagnostics.push_back({Severity::note, topic, text + "."});
    } else if (!partitions.empty()) {
      diagnostics.push_back({Severity::note, topic, fmt::format("{}, in the partition {}.", text, join(partitions))});
    }
  };
  if (const Names observing = partitions_where(config, observes); !observes(config.policy) && !observing.empty())
    diagnostics.push_back(
        {Severity::note, "mode", fmt::format("The checks only observe in the partition {}.", join(observing))});
  std::set<std::string> observed(config.policy.observe_checks.begin(), config.policy.observe_checks.end());
  for (const Partition& partition : config.partitions)
    observed.insert(partition.policy.observe_checks.begin(), partition.policy.observe_checks.end());
  note("observe_checks", join(observed) + " may only report",
       [](const Policy& policy) { return !policy.observe_checks.empty(); });
  note("on_fail", "A job runs although its checks fail",
       [](const Policy& policy) { return policy.on_fail == OnFail::warn; });
  note("default_checks", "A job that asks for no check gets none",
       [](const Policy& policy) { return policy.default_checks.empty() && policy.required_checks.empty(); });
  return diagnostics;
}

Diagnostic judge_observing(const HostFacts& host) {
  const Names enforcing = partitions_where(host.config, std::not_fn(observes));
  const std::string but = enforcing.empty() ? "" : fmt::format(", but for the partition {}", join(enforcing));
  return {Severity::warning,
          "mode",
          fmt::format("The checks only observe{}: no node is drained, and no job requeued. sanity-check rollout shows "
                      "what enforcing would have done.",
                      but),
          {CureKind::enforce, change_setting(host, "policy.mode", "enforce")}};
}

Diagnostic judge_no_shared_dir(const HostFacts& host) {
  const std::string example = "/shared/sanity-check";
  CureSteps steps = change_setting(host, "shared_dir", example);
  if (steps.empty()) steps = {{Edit::append, host.config.file, {fmt::format(R"(shared_dir = "{}";)", example)}}};
  return {Severity::warning,
          "shared_dir",
          "It is not set, so reports and history stay on each node. Name a folder that every host mounts.",
          {CureKind::set_shared_dir, steps}};
}

}  // namespace

Enforcing enforcing_of(const SlurmFacts& slurm, const HostFacts& host) {
  const Config& config = host.config;
  if (!host.config_error.empty() || observes_everywhere(config) || host.brake.setting.on || tripped_load(slurm, host))
    return Enforcing::no;
  return observes(config.policy) || !exceptions_in(config).empty() ? Enforcing::partly : Enforcing::yes;
}

Diagnostics judge_policy(const SlurmFacts& slurm, const HostFacts& host) {
  const Config& config = host.config;
  if (!host.config_error.empty())
    return {{Severity::mistake, "configuration", host.config_error + " Until then no job is checked."}};
  if (config.file.empty()) {
    const std::string file = slurm_conf_path().parent_path() / "sanity-check.conf";
    return {{Severity::warning,
             "mode",
             "There is no sanity-check.conf, so the checks only observe. An empty one enforces.",
             {CureKind::create_configuration, {to_run({"install -m 644 /dev/null " + shell_word(file)})}}}};
  }
  Diagnostics diagnostics = exceptions_in(config);
  if (observes(config.policy)) diagnostics.push_back(judge_observing(host));
  if (const auto brake = judge_brake(slurm, host)) diagnostics.push_back(*brake);
  if (!config.drills.empty())
    diagnostics.push_back({Severity::warning, "drills", "Fault drills are on, and make healthy nodes fail."});
  if (config.shared_dir.empty()) {
    diagnostics.push_back(judge_no_shared_dir(host));
  } else if ((config.shared_dir / "").lexically_normal() == (config.state_dir / "").lexically_normal()) {
    diagnostics.push_back(
        {Severity::mistake, "state_dir", "It is the same as shared_dir. Each node needs one of its own."});
  }
  return diagnostics;
}

}  // namespace sanity::doctor
