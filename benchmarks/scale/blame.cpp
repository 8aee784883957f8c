// How often blame is right, and what judging a very large job costs. Exits 1 if a target is missed.
#include <sys/resource.h>

#include <chrono>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "report/summary.hpp"
#include "tests/support/fleet.hpp"

namespace sanity {
namespace {

constexpr std::size_t node_count = 4096;

Measurement measured(const std::string& check, std::size_t node, int gpu, double figure) {
  return {.check = check,
          .node = fmt::format("node{:04}", node),
          .device = {DeviceKind::cuda, fmt::format("gpu{}", gpu), "NVIDIA H100 80GB HBM3",
                     fmt::format("GPU-{:036}", node * 8 + gpu), "0000:91:00.0"},
          .outcome = Outcome::verified,
          .figures = {{std::string(find_check(check).figure.key), figure},
                      {"products", 100},
                      {"tflops_with_verifying", 760}},
          .workload = "bf16 8192x8192x8192, cuBLASLt 13.1.0, algorithm 66",
          .digest = "0123456789abcdef"};
}

// The preset `default`, with one node in twenty slow in both checks.
Measurements large_job() {
  Measurements all;
  all.reserve(node_count * 13);
  for (std::size_t node = 0; node < node_count; ++node) {
    const double share = node % 20 == 0 ? 0.7 : 1 - static_cast<double>(node % 7) / 200;
    for (const std::string& check : expand_checks({"passive"})) {
      all.push_back({.check = check,
                     .node = fmt::format("node{:04}", node),
                     .outcome = Outcome::verified,
                     .detail = "nothing new"});
    }
    for (int gpu = 0; gpu < 8; ++gpu) all.push_back(measured("gemm", node, gpu, 790 * share));
    all.emplace_back(measured("allreduce", node, 0, 300)).links = {
        {fmt::format("node{:04}", node ^ 1), "", 350 * share}};
  }
  return all;
}

bool judging_is_cheap() {
  const Measurements all = large_job();
  const auto start = std::chrono::steady_clock::now();
  const Lines lines = report::summarize(judge(all, {}));
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const double megabytes = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
  fmt::print("judging {} nodes of 8 GPUs: {:.2f} s, {:.0f} MB, {} lines\n", node_count, seconds, megabytes,
             lines.size());
  return seconds < 1 && megabytes < 200 && lines.size() < 40;
}

bool blame_is_right(int trials) {
  const Campaign campaign = simulate_blame(trials, 1);
  fmt::print("{} trials: {} found exactly in at most 3 rounds, {} convicted an innocent node\n", trials,
             campaign.found_in_three_rounds, campaign.with_an_innocent);
  return campaign.found_in_three_rounds >= 0.99 * trials && campaign.with_an_innocent < 1e-4 * trials;
}

}  // namespace
}  // namespace sanity

int main(int count, char** arguments) {
  try {
    const auto trials = count > 1 ? sanity::parse_integer(arguments[1], 1, 10'000'000) : 30'000;
    const bool cheap = sanity::judging_is_cheap();
    return sanity::blame_is_right(static_cast<int>(trials)) && cheap ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
