#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "core/protocol/json.hpp"
#include "tools/cli/commands.hpp"
#include "tools/doctor/round.hpp"
#include "tools/doctor/rules.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity::cli {
namespace {

std::size_t count_of(const doctor::Diagnostics& diagnostics, doctor::Severity severity) {
  return std::ranges::count(diagnostics, severity, &doctor::Diagnostic::severity);
}

void print_text(const doctor::Round& round, const std::string& subject) {
  for (const doctor::Diagnostic& diagnostic : round.diagnostics) {
    fmt::print("{:8} {}: {}\n", name_of(diagnostic.severity), diagnostic.topic, diagnostic.text);
    if (!diagnostic.lines.empty())
      fmt::print("         {}:\n", diagnostic.file.empty() ? "Run" : "In " + diagnostic.file);
    for (const std::string& line : diagnostic.lines) fmt::print("             {}\n", line);
  }
  fmt::print("{}: {}, {}.\n", subject, counted(count_of(round.diagnostics, doctor::Severity::mistake), "mistake"),
             counted(count_of(round.diagnostics, doctor::Severity::warning), "warning"));
}

void print_json(const doctor::Round& round, const doctor::SlurmFacts& slurm, const doctor::HostFacts& host) {
  Json diagnostics = Json::array();
  for (const doctor::Diagnostic& diagnostic : round.diagnostics) {
    diagnostics.push_back({{"gravity", diagnostic.severity},
                           {"topic", diagnostic.topic},
                           {"text", diagnostic.text},
                           {"file", diagnostic.file},
                           {"lines", diagnostic.lines}});
  }
  fmt::print("{}", dump_report({{"prefix", host.prefix.string()},
                                {"slurm", slurm.version},
                                {"nodes_compared", round.answered},
                                {"mistakes", count_of(round.diagnostics, doctor::Severity::mistake)},
                                {"warnings", count_of(round.diagnostics, doctor::Severity::warning)},
                                {"remarks", diagnostics}}));
}

int run_doctor(const std::string& config_file, const std::optional<std::string>& nodes, bool json) {
  if (nodes && geteuid() != 0) throw InputError("--nodes needs root, who alone may run srun --no-allocate.");
  const doctor::HostFacts host = doctor::survey_host(config_file);
  const doctor::SlurmFacts slurm = doctor::survey_slurm(host, true);
  doctor::Round round = nodes ? doctor::ask_nodes(slurm, host, *nodes) : doctor::Round();
  const doctor::Diagnostics here = doctor::judge_installation(slurm, host);
  round.diagnostics.insert(round.diagnostics.begin(), here.begin(), here.end());
  std::ranges::stable_sort(round.diagnostics, std::greater<>(), &doctor::Diagnostic::severity);

  if (json) {
    print_json(round, slurm, host);
  } else {
    print_text(round, fmt::format("{}{}, on this host{}", host.prefix.string(),
                                  slurm.version.empty() ? "" : " with Slurm " + slurm.version,
                                  nodes ? " and " + counted(round.answered, "node") : ""));
  }
  return count_of(round.diagnostics, doctor::Severity::mistake) == 0 ? exit_healthy : exit_unhealthy;
}

}  // namespace

void add_doctor_command(CommandLine& line) {
  const auto nodes = std::make_shared<std::optional<std::string>>();
  // It loads the configuration itself, since a broken one is among the things that it reports.
  line.add({"doctor", "Check the installation, and print the lines that it lacks.",
            "0 pass, warn or skipped; 1 slow or fault; 3 inconclusive",
            [&line, nodes] { return run_doctor(line.config_file(), *nodes, line.json()); }})
      .add_option_function<std::string>(
          "--nodes", [nodes](const std::string& typed) { *nodes = typed; }, "Also compare these nodes, or all")
      ->expected(0, 1);
}

}  // namespace sanity::cli
