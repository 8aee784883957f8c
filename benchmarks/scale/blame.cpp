// blame [TRIALS]: how often blame is right, and what judging a very large job costs. Exits 1 if a target is missed.
// Simulated jobs have 3% of noise, and from one to 5% of their nodes are 30% slow, hung or wrong. Each harder condition
// then has 3,000 healthy jobs, 3,000 with a slow node and 3,000 with one that hangs or errs, of 4 to 256 nodes under
// switches of 16 or in two NVL72 racks. A gate has accused all of them, so the rates are not those of jobs at large.
#include <sys/resource.h>

#include <chrono>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "report/summary.hpp"
#include "tests/support/blame_campaign.hpp"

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
  const Campaign campaign = simulate_blame(trials, with_steady_faults);
  fmt::print("{} trials: {} found exactly in at most 3 rounds, {} convicted an innocent node\n", trials,
             campaign.found_in_three_rounds, campaign.with_an_innocent);
  return campaign.found_in_three_rounds >= 0.99 * trials && campaign.with_an_innocent < 1e-4 * trials;
}

struct Condition {
  std::string_view name;
  std::function<void(Fleet&)> impose;
  bool racks = false;
};

void congest_unknown_switches(Fleet& fleet, double share_of_rounds) {
  congest(fleet, share_of_rounds);
  fleet.slurm_knows_switches = false;
}

std::vector<Condition> conditions() {
  return {
      {"A quiet network", [](Fleet&) {}},
      {"The fault shows in 80% of trials", [](Fleet& fleet) { fleet.shows = 0.8; }},
      {"The fault shows in 50%", [](Fleet& fleet) { fleet.shows = 0.5; }},
      {"The fault shows in 20%", [](Fleet& fleet) { fleet.shows = 0.2; }},
      {"Bursts slow 2% of all pairs", [](Fleet& fleet) { fleet.bursts = 0.02; }},
      {"Bursts slow 10%", [](Fleet& fleet) { fleet.bursts = 0.1; }},
      {"Uplinks always busy", [](Fleet& fleet) { congest(fleet, 1); }},
      {"Uplinks busy half the time", [](Fleet& fleet) { congest(fleet, 0.5); }},
      {"Always busy, and Slurm knows no switches", [](Fleet& fleet) { congest_unknown_switches(fleet, 1); }},
      {"Half the time, and Slurm knows none", [](Fleet& fleet) { congest_unknown_switches(fleet, 0.5); }},
      {"Racks: a bad NVLink", [](Fleet& fleet) { fleet.ill_part = IllPart::nvlink; }, true},
      {"Racks: a bad NIC", [](Fleet& fleet) { fleet.ill_part = IllPart::nic; }, true},
      {"Racks: a bad NIC, uplinks for 9 pairs",
       [](Fleet& fleet) {
         fleet.ill_part = IllPart::nic;
         fleet.uplinks = 9;
       },
       true},
      {"Racks: a bad NIC, uplinks busy half the time",
       [](Fleet& fleet) {
         fleet.ill_part = IllPart::nic;
         congest(fleet, 0.5);
       },
       true},
  };
}

// Each condition with no bad node, with a slow one, and with one that hangs or errs. No target is set for these.
void print_conditions(int trials) {
  fmt::print(
      "\n| Condition | Good node drained, of {} jobs | Healthy job moved | Slow node: drained, avoided, missed | "
      "Hung or wrong: the same | Rounds |\n|---|---|---|---|---|---|\n",
      3 * trials);
  for (const Condition& condition : conditions()) {
    const auto with = [&](const std::vector<Ailment>& ailments) {
      return simulate_blame(trials, [&](Chance& chance) {
        Fleet fleet = condition.racks ? Fleet(32, chance.bits()) : under_switches(chance);
        if (condition.racks) fleet.add_racks({17, 15});
        condition.impose(fleet);
        afflict(fleet, ailments.empty() ? 0 : 1, ailments);
        return fleet;
      });
    };
    const auto percent = [&](int count) { return fmt::format("{:.1f}%", 100.0 * count / trials); };
    const auto fates = [&](const Campaign& bad) {
      return fmt::format("{}, {}, {}", percent(bad.found), percent(bad.avoided - bad.found),
                         percent(trials - bad.avoided));
    };
    const Campaign healthy = with({});
    const Campaign slow = with({Ailment::slow});
    const Campaign faulty = with({Ailment::hung, Ailment::wrong});
    fmt::print("| {} | {} | {} | {} | {} | {:.1f} |\n", condition.name,
               healthy.with_an_innocent + slow.with_an_innocent + faulty.with_an_innocent,
               percent(trials - healthy.passed), fates(slow), fates(faulty),
               (slow.rounds + faulty.rounds) / (2.0 * trials));
  }
}

}  // namespace
}  // namespace sanity

int main(int count, char** arguments) {
  try {
    const auto trials = count > 1 ? sanity::parse_integer(arguments[1], 1, 10'000'000) : 30'000;
    const bool cheap = sanity::judging_is_cheap();
    const bool right = sanity::blame_is_right(static_cast<int>(trials));
    sanity::print_conditions(static_cast<int>(trials + 9) / 10);
    return right && cheap ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
