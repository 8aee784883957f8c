#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "core/catalogue.hpp"
#include "prolog/bench.hpp"
#include "report/job_report.hpp"

namespace sanity {
namespace {

namespace fs = std::filesystem;

std::string node_name() {
  if (std::string name = variable("SLURMD_NODENAME"); !name.empty()) return name;
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string_view name = host.data();
  return std::string(name.substr(0, name.find('.')));
}

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

// The bus counts too: the CPU must not stand in for GPUs whose driver did not load.
bool has_gpus(const fs::path& root) {
  std::error_code error;
  for (const auto& device : fs::directory_iterator(root / "sys/bus/pci/devices", error)) {
    if (first_word(device.path() / "vendor") == "0x10de" && first_word(device.path() / "class").starts_with("0x03")) {
      return true;
    }
  }
  return fs::exists(root / "dev/nvidiactl", error);
}

Selection select_devices(const RunOptions& options, const fs::path& sysroot) {
  constexpr auto choices = std::to_array<std::string_view>({"auto", "cuda", "cpu"});
  const std::string_view device = choices.at(choose("device", options.device, choices));
  const bool cuda = device == "cuda" || (device == "auto" && has_gpus(sysroot));
  return {.kind = cuda ? DeviceKind::cuda : DeviceKind::cpu};
}

Request read_request(const RunOptions& options) {
  Request request;
  set_checks(request, options.checks.empty() ? "default" : join(options.checks, ","));
  for (const std::string& setting : options.settings) set_parameters(request, setting);
  return request;
}

}  // namespace

int run_checks(Config config, const RunOptions& options, bool json) {
  const auto start = Clock::now();
  const Request request = read_request(options);
  if (!options.sysroot.empty()) config.sysroot = fs::absolute(options.sysroot);
  std::vector<std::string> node_checks;
  std::vector<std::string> collectives;
  for (const std::string& name : request.checks) {
    (find_check(name).kind == CheckKind::communication ? collectives : node_checks).push_back(name);
  }

  const Bench bench{config, node_name(), Stage::run, select_devices(options, config.sysroot), request.settings};
  Measurements measurements = measure_with_retest(bench, node_checks);
  std::ranges::move(measure_together(bench, collectives, {.members = {bench.node}}), std::back_inserter(measurements));
  const Findings findings = judge(measurements, config.thresholds);
  const Verdict verdict = overall(findings);

  if (json) {
    fmt::print("{}\n", to_json_text(measurements, findings, seconds_since(start)));
  } else {
    fmt::print("sanity-check: {} in {:.1f} s\n", in_words(verdict), seconds_since(start));
    for (const std::string& line : tabulate(findings)) fmt::print("{}\n", line);
  }
  if (is_failure(verdict)) return exit_unhealthy;
  return verdict == Verdict::inconclusive ? exit_inconclusive : exit_healthy;
}

}  // namespace sanity
