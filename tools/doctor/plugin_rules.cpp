#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "core/protocol/slurm_releases.hpp"
#include "tools/doctor/rules.hpp"

namespace sanity::doctor {
namespace {

// One line, in the right place, instead of all that name our plugin.
CureSteps steps_to_list(const SlurmFacts& slurm, const std::string& line, const std::vector<StackEntry>& ours,
                        const StackEntry* before) {
  CureSteps steps;
  for (const StackEntry& entry : ours) steps.push_back({Edit::remove, entry.file, {}, entry.line});
  // A file that is included twice has its lines listed twice.
  std::ranges::sort(steps, std::greater<>(), [](const CureStep& step) { return std::tie(step.line, step.file); });
  steps.erase(std::ranges::unique(steps).begin(), steps.end());
  if (before != nullptr) {
    // pyxis's own file is often a link into its package.
    steps.push_back({Edit::insert, slurm.stack_file, {line}, before->top_line});
    std::ranges::stable_sort(steps, std::greater<>(), &CureStep::line);
  } else if (ours.empty()) {
    steps.push_back({Edit::append, slurm.stack_file, {line}});
  } else {
    const CureStep first{Edit::remove, ours.front().file, {}, ours.front().line};
    *std::ranges::find(steps, first) = {Edit::replace, first.file, {line}, first.line};
  }
  return steps;
}

void judge_stack(const SlurmFacts& slurm, const HostFacts& host, Diagnostics& diagnostics) {
  const auto named = [](std::string_view part) {
    return [part](const StackEntry& entry) { return entry.plugin.filename().string().find(part) != std::string::npos; };
  };
  if (!slurm.stack_error.empty()) {
    diagnostics.push_back(
        {Severity::mistake, "plugstack",
         fmt::format("{}, or a file that it includes: {}.", slurm.stack_file.string(), slurm.stack_error)});
    return;
  }
  std::vector<StackEntry> ours;
  std::ranges::copy_if(slurm.stack, std::back_inserter(ours), named("sanity-check"));
  const auto pyxis = std::ranges::find_if(slurm.stack, named("pyxis"));
  const bool pyxis_first = pyxis < std::ranges::find_if(slurm.stack, named("sanity-check"));
  Lines faults;
  if (ours.empty()) {
    faults.emplace_back("The plugin is not listed, so Slurm's commands do not know --sanity-check.");
  } else {
    if (ours.front().plugin != host.plugin_file()) {
      faults.push_back(ours.front().plugin.string() +
                       " is not this installation's plugin, or is a copy, which cannot find its programs.");
    }
    if (!ours.front().required) faults.emplace_back("The plugin is optional, so Slurm ignores what it refuses.");
    if (pyxis_first)
      faults.emplace_back("The plugin comes after pyxis, so its checks would start inside the container.");
    if (ours.size() > 1) faults.push_back(fmt::format("The plugin is listed again in {}.", ours[1].file.string()));
  }
  if (faults.empty()) return;
  const std::string line = "required " + host.plugin_file().string();
  diagnostics.push_back({Severity::mistake,
                         "plugstack",
                         join(faults, " "),
                         {CureKind::list_plugin, steps_to_list(slurm, line, ours, pyxis_first ? &*pyxis : nullptr)}});
}

void judge_plugin(const SlurmFacts& slurm, const Plugin& plugin, Diagnostics& diagnostics) {
  if (!plugin.load_error.empty()) {
    diagnostics.push_back(
        {Severity::mistake, "plugin",
         fmt::format("It does not load, which breaks every sbatch, srun and slurmd: {}.", plugin.load_error)});
  }
  if (plugin.release != 0 && slurm.release() != 0 && !plugin_serves(plugin.release, slurm.release())) {
    diagnostics.push_back(
        {Severity::mistake, "plugin",
         fmt::format("It was built for Slurm {}.{:02}, and does not know {}. Build it against this release.",
                     plugin.release / 100, plugin.release % 100, slurm.version)});
  }
}

void judge_mpi(const SlurmFacts& slurm, const HostFacts& host, Diagnostics& diagnostics) {
  const std::string& wanted = host.config.mpi_plugin;
  if (!slurm.mpi_plugins) {
    diagnostics.push_back({Severity::mistake, "srun", fmt::format("srun --mpi=list fails: {}.", slurm.srun_error)});
  } else if (host.runs_jobs && !host.has_mpi && wanted != "none") {
    diagnostics.push_back({Severity::note, "MPI",
                           fmt::format("The gate uses its own TCP transport. For the site's MPI instead, run {}.",
                                       (host.prefix / "share/sanity-check/mpi/build").string())});
  } else if (std::ranges::count(*slurm.mpi_plugins, wanted) == 0) {
    diagnostics.push_back(
        {Severity::note, "PMIx", fmt::format("srun has no --mpi={}, so the gate uses its own TCP transport.", wanted)});
  }
}

}  // namespace

Diagnostics judge_plugins(const SlurmFacts& slurm, const HostFacts& host) {
  Diagnostics diagnostics;
  judge_plugin(slurm, host.plugin, diagnostics);
  if (!slurm.running && !slurm.written) return diagnostics;
  judge_stack(slurm, host, diagnostics);
  judge_mpi(slurm, host, diagnostics);
  return diagnostics;
}

}  // namespace sanity::doctor
