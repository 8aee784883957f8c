#include <algorithm>

#include <fmt/format.h>

#include <unistd.h>

#include "core/catalogue/catalogue.hpp"
#include "engine/node/runner.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "report/job_report.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {
namespace {

struct RunOptions {
  std::vector<std::string> checks;
  std::vector<std::string> settings;
  std::string device = "auto";
  std::string sysroot;
};

Selection select_devices(const RunOptions& options, const fs::path& sysroot) {
  constexpr auto choices = std::to_array<std::string_view>({"auto", "cuda", "cpu"});
  const std::string_view device = choices.at(choose("device", options.device, choices));
  return device == "auto" ? probes::all_devices(sysroot) : Selection{.kind = parse_name<DeviceKind>("device", device)};
}

Request read_request(const RunOptions& options) {
  Request request;
  set_checks(request, options.checks.empty() ? "default" : join(options.checks, ","));
  for (const std::string& setting : options.settings) set_parameters(request, setting);
  return request;
}

int run_checks(Config config, const RunOptions& options, bool json) {
  const auto start = Clock::now();
  const Request request = read_request(options);
  if (!options.sysroot.empty()) config.sysroot = fs::absolute(options.sysroot);
  std::vector<std::string> node_checks;
  std::vector<std::string> collectives;
  for (const std::string& name : request.checks) {
    (is_joint(name) ? collectives : node_checks).push_back(name);
  }

  const engine::Runner runner{config, probes::own_node_name(), Stage::run, select_devices(options, config.sysroot),
                              request.settings};
  Measurements measurements = engine::measure_with_retest(runner, node_checks);
  std::ranges::move(engine::measure_together(runner, collectives, {.members = {runner.node}}),
                    std::back_inserter(measurements));
  Findings findings = judge(measurements, config.thresholds);
  for (Finding& finding : findings) finding.measured_by = geteuid() == 0 ? MeasuredBy::root : MeasuredBy::user;
  const Verdict verdict = overall(findings);

  if (json) {
    fmt::print("{}", report::to_json_text(measurements, findings, seconds_since(start)));
  } else {
    fmt::print("sanity-check: {} in {:.1f} s\n", report::in_words(verdict), seconds_since(start));
    for (const std::string& line : report::tabulate(findings)) fmt::print("{}\n", line);
  }
  if (is_failure(verdict)) return exit_unhealthy;
  return verdict == Verdict::inconclusive ? exit_inconclusive : exit_healthy;
}

}  // namespace

void add_run_command(CommandLine& line) {
  const auto options = std::make_shared<RunOptions>();
  CLI::App& run = line.add({"run", "Check this node. Nothing is drained.",
                            "0 pass, warn or skipped; 1 slow or fault; 3 inconclusive",
                            [&line, options] { return run_checks(line.config(), *options, line.json()); }});
  run.add_option("--checks", options->checks, "Checks and presets, with commas (the preset 'default')")
      ->type_name("LIST");
  run.add_option("--set", options->settings, "A check's parameter")->type_name("CHECK.KEY=VALUE");
  run.add_option("--device", options->device, "The GPUs if the node has any, and otherwise the CPU (auto)")
      ->type_name("auto|cuda|cpu");
  run.add_option("--sysroot", options->sysroot, "Read /sys, /proc and /dev beneath this folder")
      ->check(CLI::ExistingDirectory);
}

}  // namespace sanity::cli
