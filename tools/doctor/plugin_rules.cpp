#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tools/doctor/rules.hpp"

namespace sanity::doctor {
namespace {

void judge_stack(const SlurmFacts& slurm, const HostFacts& host, Diagnostics& diagnostics) {
  const auto mistake = [&](const std::string& text, const fs::path& file) {
    diagnostics.push_back({Severity::mistake, "plugstack", text, file, {"required " + host.plugin_file().string()}});
  };
  const auto named = [](std::string_view part) {
    return [part](const StackEntry& entry) { return entry.plugin.filename().string().find(part) != std::string::npos; };
  };
  if (!slurm.stack_error.empty()) {
    diagnostics.push_back(
        {Severity::mistake, "plugstack",
         fmt::format("{}, or a file that it includes: {}.", slurm.stack_file.string(), slurm.stack_error)});
    return;
  }
  const auto ours = std::ranges::find_if(slurm.stack, named("sanity-check"));
  const auto pyxis = std::ranges::find_if(slurm.stack, named("pyxis"));
  if (ours == slurm.stack.end()) {
    const bool has_pyxis = pyxis != slurm.stack.end();
    mistake(fmt::format("The plugin is not listed, so Slurm's commands do not know --sanity-check.{}",
                        has_pyxis ? " List it before pyxis." : ""),
            has_pyxis ? pyxis->file : slurm.stack_file);
    return;
  }
  if (ours->plugin != host.plugin_file()) {
    mistake(fmt::format("{} is not this installation's plugin, or is a copy, which cannot find its programs.",
                        ours->plugin.string()),
            ours->file);
  }
  if (!ours->required) mistake("The plugin is optional, so Slurm ignores what it refuses.", ours->file);
  if (pyxis < ours) {
    mistake("The plugin comes after pyxis, so its checks would start inside the container. Move it up.", pyxis->file);
  }
  if (const auto again = std::find_if(ours + 1, slurm.stack.end(), named("sanity-check")); again != slurm.stack.end()) {
    diagnostics.push_back(
        {Severity::mistake, "plugstack", fmt::format("The plugin is listed again in {}.", again->file.string())});
  }
}

void judge_plugin(const SlurmFacts& slurm, const Plugin& plugin, Diagnostics& diagnostics) {
  if (!plugin.load_error.empty()) {
    diagnostics.push_back(
        {Severity::mistake, "plugin",
         fmt::format("It does not load, which breaks every sbatch, srun and slurmd: {}.", plugin.load_error)});
  }
  if (!plugin.release.empty() && !slurm.version.empty() && !slurm.version.starts_with(plugin.release)) {
    diagnostics.push_back(
        {Severity::mistake, "plugin",
         fmt::format("It was built for Slurm {}, and this is {}. Build it again against this release.", plugin.release,
                     slurm.version)});
  }
}

void judge_mpi(const SlurmFacts& slurm, const std::string& wanted, Diagnostics& diagnostics) {
  if (!slurm.mpi_plugins) {
    diagnostics.push_back({Severity::mistake, "srun", fmt::format("srun --mpi=list fails: {}.", slurm.srun_error)});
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
  judge_mpi(slurm, host.config.mpi_plugin, diagnostics);
  return diagnostics;
}

}  // namespace sanity::doctor
