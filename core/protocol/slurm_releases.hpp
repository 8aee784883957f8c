// The releases of Slurm that one build of the plugin serves. The plugin includes this, so it needs no library.
#pragma once

#include <algorithm>
#include <array>

namespace sanity::inline core {

struct SlurmRelease {
  int api;     // the first number of slurm_api_version()
  int number;  // as YYMM
};

// In all of these, spank.h and the step ids of slurm.h have the same values and signatures. Compare both files before
// adding a release.
inline constexpr auto interchangeable_releases = std::to_array<SlurmRelease>(
    {{38, 2205}, {39, 2302}, {40, 2311}, {41, 2405}, {42, 2411}, {43, 2505}, {44, 2511}, {45, 2605}});

constexpr bool plugin_serves(int built_for, int running) {
  const auto listed = [](int number) {
    return std::ranges::count(interchangeable_releases, number, &SlurmRelease::number) > 0;
  };
  return built_for == running || (listed(built_for) && listed(running));
}

// Slurm refuses a plugin that names another release than its own, which is right for one that we do not serve.
constexpr int release_to_name(int built_for, int running_api) {
  const auto* running = std::ranges::find(interchangeable_releases, running_api, &SlurmRelease::api);
  const bool served = running != interchangeable_releases.end() && plugin_serves(built_for, running->number);
  return served ? running->number : built_for;
}

}  // namespace sanity::inline core
