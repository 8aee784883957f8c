#include <unistd.h>

#include <CLI/CLI.hpp>

#include "base/process.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {
namespace {

constexpr auto own_programs = std::to_array<std::pair<const char*, const char*>>({
    {"certify", "Burn in nodes, and grade their compute, cooling, network and storage."},
    {"monitor", "Serve this node's metrics to Prometheus."},
    {"dashboard", "Serve a page that shows the cluster, from Prometheus."},
    {"diagnose", "Name the pattern in the metrics of a node or a job."},
});

[[noreturn]] void become(const std::string& name, const std::string& config_file, std::vector<std::string> arguments) {
  if (!config_file.empty()) arguments.insert(arguments.begin(), {"--config", config_file});
  arguments.insert(arguments.begin(), own_program(name));
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](std::string& argument) { return argument.data(); });
  execv(pointers.front(), pointers.data());
  throw std::system_error(errno, std::generic_category(), "cannot start " + arguments.front());
}

int dispatch(int count, char** arguments) {
  CLI::App app("Checks GPU nodes in seconds. For a job, add --sanity-check=LIST to sbatch, srun or salloc.",
               "sanity-check");
  app.set_version_flag("--version", "sanity-check " SANITY_VERSION);
  app.require_subcommand(1);
  app.footer("Exit status: 0 pass, warn or skipped; 1 slow or fault; 2 bad usage or configuration; 3 inconclusive.");
  std::string config_file;
  bool json = false;
  const auto add_command = [&](const std::string& name, const std::string& description) {
    CLI::App* command = app.add_subcommand(name, description)->ignore_case();
    command->add_option("--config", config_file, "The configuration (sanity-check.conf beside slurm.conf)")
        ->type_name("FILE");
    command->add_flag("--json", json, "Print one JSON object");
    return command;
  };
  app.add_option("--config", config_file, "The configuration (sanity-check.conf beside slurm.conf)")->type_name("FILE");

  RunOptions options;
  CLI::App* run = add_command("run", "Check this node. Nothing is drained.");
  run->add_option("--checks", options.checks, "Checks and presets, with commas (default)")->type_name("LIST");
  run->add_option("--set", options.settings, "A check's parameter")->type_name("CHECK.KEY=VALUE");
  run->add_option("--device", options.device, "The GPUs if the node has any, and otherwise the CPU (auto)")
      ->type_name("auto|cuda|cpu");
  run->add_option("--sysroot", options.sysroot, "Read /sys, /proc and /dev beneath this folder")
      ->check(CLI::ExistingDirectory);

  const CLI::App* list = add_command("list", "List the checks, presets and parameters.");

  std::string log;
  CLI::App* explain = add_command("explain", "Say what the messages in a saved kernel log call for.");
  explain->add_option("file", log, "The log (standard input)");

  std::string action = "status";
  CLI::App* brake =
      add_command("brake", "Show the brake; 'on' makes every check observe; 'off' releases it, and the held jobs.");
  brake->add_option("action", action, "status, on or off (status)");

  std::string nodes;
  const CLI::App* fleet = add_command("nodes", "Show what is drained and why, and which nodes are in doubt.");
  bool rma = false;
  CLI::App* history = add_command("history", "Show what is known of a node and its GPUs.");
  history->add_option("node", nodes, "The node's name")->required();
  history->add_flag("--rma", rma, "What a vendor asks for: serials, slots, firmware, counters and log lines");
  CLI::App* retest =
      add_command("retest", "Test nodes that run no job, drained ones too. Nothing is drained or resumed.");
  retest->add_option("nodes", nodes, "As in gpu[01-04]")->required();
  retest->add_option("--checks", options.checks, "More checks and presets, with commas")->type_name("LIST");
  bool repaired = false;
  CLI::App* resume =
      add_command("resume", "Retest nodes that the checks drained, and return those that pass to service.");
  resume->add_option("nodes", nodes, "As in gpu[01-04]")->required();
  resume->add_flag("--repaired", repaired, "Start new baselines, and clear a repeat offender");
  CLI::App* doctor = add_command("doctor", "Check the installation, and print the lines that it lacks.");
  const CLI::Option* compared =
      doctor->add_option("--nodes", nodes, "Also compare these nodes, or all")->expected(0, 1);

  std::string job;
  bool html = false;
  CLI::App* report = add_command("report", "Show why a job failed and what its checks found, try by try.");
  report->add_option("job", job, "A job's or an array's id, or ARRAY_TASK")->required();
  report->add_flag("--html", html, "Print an HTML page; on a terminal, save it as job-JOB.html")->excludes("--json");

  bool here = false;
  CLI::App* watch = add_command("watch", "Show a running job's pace, who waits for whom, and its stragglers.");
  watch->add_option("job", job, "A job's id, or ARRAY_TASK")->required();
  watch->add_flag("--here", here)->group("");

  // These are programs of their own, so that this one needs none of their libraries. Each reads its own options.
  std::vector<CLI::App*> programs;
  for (const auto& [name, description] : own_programs) {
    programs.push_back(app.add_subcommand(name, description)->ignore_case()->prefix_command());
    programs.back()->set_help_flag();
  }

  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_healthy : exit_bad_input;
  }
  for (const CLI::App* program : programs) {
    if (*program) become(program->get_name(), config_file, program->remaining());
  }
  if (here) return print_status_here(job);
  if (*doctor) return run_doctor(config_file, *compared ? std::optional(nodes) : std::nullopt, json);
  const Config config = config_file.empty() ? load_site_config() : load_config(config_file);
  if (*run) return run_checks(config, options, json);
  if (*explain) return explain_log(config, log, json);
  if (*brake) return operate_brake(config, action, json);
  if (*fleet) return list_nodes(config, json);
  if (*history) return show_history(config, nodes, rma, json);
  if (*retest) return retest_nodes(config, nodes, options.checks, json);
  if (*resume) return resume_nodes(config, nodes, repaired, json);
  if (*watch) return watch_job(config, job, json);
  if (*list) return list_checks(json);
  return report_job(config, job, json, html);
}

}  // namespace
}  // namespace sanity::cli

int main(int count, char** arguments) {
  return sanity::run_as_command([&] { return sanity::cli::dispatch(count, arguments); });
}
