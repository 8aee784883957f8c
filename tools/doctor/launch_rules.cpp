// The settings under which root's srun --no-allocate, or the prolog, cannot do all of its work. A site may need them,
// so none is a mistake.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tools/doctor/rules.hpp"
#include "tools/doctor/slurm_files.hpp"

namespace sanity::doctor {
namespace {

Diagnostic stops_root(const std::string& topic, std::string_view cause) {
  return {Severity::warning, topic,
          fmt::format("{}, so srun --no-allocate cannot start. Root can then confirm nothing that the gate finds, and "
                      "retest, resume and doctor --nodes do not work. The prolog, the gate and the epilog do.",
                      cause)};
}

Diagnostics judge_launch_settings(const SlurmSettings& settings, bool entire_step_in_namespace) {
  const auto has = [&](const std::string& key, std::string_view part) {
    return lower(setting(settings, key)).find(part) != std::string::npos;
  };
  Diagnostics diagnostics;
  // Slurm 25.11 renamed it.
  const std::string namespaces = setting(settings, "NamespaceType").empty() ? "JobContainerType" : "NamespaceType";
  if (has(namespaces, "linux")) {
    diagnostics.push_back(stops_root(namespaces, "With namespace/linux every step must join its job's namespace"));
  }
  if (has(namespaces, "tmpfs") && entire_step_in_namespace) {
    diagnostics.push_back(
        stops_root("EntireStepInNS", "With it in job_container.conf, a step must join its job's namespace"));
  }
  if (has(namespaces, "tmpfs") && has("SlurmdParameters", "contain_spank")) {
    diagnostics.push_back(
        Diagnostic{Severity::warning, "SlurmdParameters",
                   "With contain_spank, srun --no-allocate cannot start if another plugin has the hook task_post_fork. "
                   "Root could then confirm nothing that the gate finds. doctor --nodes shows whether it starts."});
  }
  if (has("SwitchType", "hpe_slingshot")) {
    diagnostics.push_back(
        stops_root("SwitchType", "With switch/hpe_slingshot a step needs a network from the controller"));
  }
  if (has("SwitchType", "nvidia_imex")) {
    diagnostics.push_back(
        {Severity::warning, "SwitchType",
         "With switch/nvidia_imex only a job gets an IMEX channel. Root's confirmation and retest have "
         "none, so they cannot test NVLink between nodes."});
  }
  if (has("PrologFlags", "runinjob")) {
    diagnostics.push_back(
        {Severity::note, "RunInJob",
         "The prolog has only the job's CPUs, memory and GPUs. It counts the other GPUs, and calls the "
         "job's first one gpu0."});
  }
  return diagnostics;
}

}  // namespace

Diagnostics judge_launching(const SlurmFacts& slurm) {
  Diagnostics diagnostics;
  for (const auto* conf : {&slurm.written, &slurm.running}) {
    if (!*conf) continue;
    for (const Diagnostic& diagnostic : judge_launch_settings((*conf)->settings, slurm.entire_step_in_namespace)) {
      if (std::ranges::count(diagnostics, diagnostic.text, &Diagnostic::text) == 0) diagnostics.push_back(diagnostic);
    }
  }
  return diagnostics;
}

}  // namespace sanity::doctor
