#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "core/protocol/json.hpp"
#include "tools/cli/commands.hpp"
#include "tools/doctor/proof.hpp"
#include "tools/doctor/round.hpp"
#include "tools/doctor/rules.hpp"
#include "tools/doctor/survey.hpp"

namespace sanity::cli {
namespace {

struct DoctorOptions {
  std::optional<std::string> nodes;
  bool prove = false;
  std::string wait = "2m";
  doctor::ProofOptions proof;
};

struct Examination {
  doctor::HostFacts host;
  doctor::SlurmFacts slurm;
  std::size_t nodes_compared = 0;
  std::optional<doctor::ProofFacts> job;
  doctor::Proof proof;
  doctor::Diagnostics diagnostics;

  std::size_t count_of(doctor::Severity severity) const {
    return std::ranges::count(diagnostics, severity, &doctor::Diagnostic::severity);
  }
  void add(const doctor::Diagnostics& more) { diagnostics.insert(diagnostics.end(), more.begin(), more.end()); }
};

void print_examination(const Examination& found, bool with_nodes) {
  for (const doctor::Diagnostic& diagnostic : found.diagnostics) {
    fmt::print("{:8} {}: {}\n", name_of(diagnostic.severity), diagnostic.topic, diagnostic.text);
    for (const doctor::CureStep& step : diagnostic.cure.steps) {
      fmt::print("         {}\n", doctor::heading_of(step));
      for (const std::string& line : step.lines) fmt::print("             {}\n", line);
    }
  }
  if (doctor::enforcing_of(found.slurm, found.host) == doctor::Enforcing::no)
    fmt::print("The checks are not enforced now: a bad node stays in service.\n");
  fmt::print("{}{}, on this host{}: {}, {}.\n", found.host.prefix.string(),
             found.slurm.version.empty() ? "" : " with Slurm " + found.slurm.version,
             with_nodes ? " and " + counted(found.nodes_compared, "node") : "",
             counted(found.count_of(doctor::Severity::mistake), "mistake"),
             counted(found.count_of(doctor::Severity::warning), "warning"));
}

Json proof_as_json(const Examination& found) {
  if (!found.job) return nullptr;
  const doctor::Proof& proof = found.proof;
  return {
      {"job", found.job->job},  {"node", found.job->node}, {"user", found.job->user}, {"options", found.job->placement},
      {"plugin", proof.plugin}, {"prolog", proof.prolog},  {"gate", proof.gate},      {"epilog", proof.epilog}};
}

void print_examination_as_json(const Examination& found) {
  Json remarks = Json::array();
  for (const doctor::Diagnostic& diagnostic : found.diagnostics) {
    const doctor::CureStep main = diagnostic.cure.main_step();
    remarks.push_back({{"gravity", diagnostic.severity},
                       {"topic", diagnostic.topic},
                       {"text", diagnostic.text},
                       {"file", main.file},
                       {"lines", main.lines},
                       {"cure", diagnostic.cure.steps.empty() ? "" : diagnostic.cure.name},
                       {"steps", diagnostic.cure.steps}});
  }
  fmt::print("{}", dump_report({{"prefix", found.host.prefix.string()},
                                {"slurm", found.slurm.version},
                                {"nodes_compared", found.nodes_compared},
                                {"mistakes", found.count_of(doctor::Severity::mistake)},
                                {"warnings", found.count_of(doctor::Severity::warning)},
                                {"enforcing", doctor::enforcing_of(found.slurm, found.host)},
                                {"proved", found.proof.is_whole()},
                                {"proof", proof_as_json(found)},
                                {"remarks", remarks}}));
}

void add_proof(Examination& found, const DoctorOptions& options) {
  // Without the configuration it is not known where the records are, and no job is checked anyway.
  if (!options.prove || !found.host.config_error.empty()) {
    found.add(
        {{doctor::Severity::note, "proof",
          "Not proved, since no job was run. sanity-check doctor --prove runs a short one, and reads its records."}});
    return;
  }
  found.job = doctor::run_proof_job(found.host.config, options.proof);
  found.proof = doctor::judge_proof(*found.job);
  std::erase_if(found.diagnostics, [&](const doctor::Diagnostic& diagnostic) {
    return diagnostic.open_question && ((diagnostic.topic == "Prolog" && found.proof.prolog == doctor::Shown::ran) ||
                                        (diagnostic.topic == "Epilog" && found.proof.epilog == doctor::Shown::ran));
  });
  found.add(found.proof.diagnostics);
}

int run_doctor(const std::string& config_file, DoctorOptions options, bool json) {
  if (options.nodes && geteuid() != 0) throw InputError("--nodes needs root, who alone may run srun --no-allocate.");
  options.proof.wait = parse_duration(options.wait);
  Examination found{doctor::survey_host(config_file)};
  found.slurm = doctor::survey_slurm(found.host, true);
  found.diagnostics = doctor::judge_installation(found.slurm, found.host);
  if (options.nodes) {
    const doctor::Round round = doctor::ask_nodes(found.slurm, found.host, *options.nodes);
    found.nodes_compared = round.answered;
    if (round.answered > 0) std::erase_if(found.diagnostics, std::mem_fn(&doctor::Diagnostic::open_question));
    found.add(round.diagnostics);
  }
  add_proof(found, options);
  std::ranges::stable_sort(found.diagnostics, std::greater<>(), &doctor::Diagnostic::severity);

  json ? print_examination_as_json(found) : print_examination(found, options.nodes.has_value());
  if (found.count_of(doctor::Severity::mistake) > 0) return exit_unhealthy;
  return options.prove && !found.proof.is_whole() ? exit_inconclusive : exit_healthy;
}

void add_proof_options(CLI::App& command, DoctorOptions& options) {
  CLI::Option* prove =
      command.add_flag("--prove", options.prove, "Run a short job, and show from its records that each part ran");
  const auto add = [&](const char* name, std::string& value, const char* type, const char* description) {
    command
        .add_option_function<std::string>(
            name, [&value](const std::string& typed) { value = trim(typed); }, description)
        ->type_name(type)
        ->needs(prove);
  };
  doctor::ProofOptions& proof = options.proof;
  add("--wait", options.wait, "TIME", "The longest that the job may wait for a node (2m)");
  add("--user", proof.user, "NAME", "As root, submit it as this user");
  add("--on", proof.node, "NODE", "Run it on this node");
  add("--partition", proof.partition, "NAME", "Its partition (the one that can start it first)");
  add("--account", proof.account, "NAME", "Its account (one of the user's that Slurm accepts)");
  add("--reservation", proof.reservation, "NAME", "Its reservation (one of the user's, if no other node is free)");
  add("--qos", proof.qos, "NAME", "Its quality of service");
  add("--folder", proof.folder, "FOLDER", "Where it may write its output (the user's home)");
  command.add_option("--sbatch-option", proof.sbatch_options, "One more option for it, as in --sbatch-option=--mem=1G")
      ->type_name("OPTION")
      ->allow_extra_args(false)
      ->needs(prove);
}

}  // namespace

void add_doctor_command(CommandLine& line) {
  const auto options = std::make_shared<DoctorOptions>();
  // It loads the configuration itself, since a broken one is among the things that it reports.
  CLI::App& command =
      line.add({"doctor", "Check the installation, and print the lines that it lacks.",
                "0 no mistake, though there may be warnings; 1 a mistake, which a broken configuration is too; "
                "3 doctor could not finish, or --prove found no mistake and no proof",
                [&line, options] { return run_doctor(line.config_file(), *options, line.json()); }, "usage"});
  command
      .add_option_function<std::string>(
          "--nodes", [options](const std::string& typed) { options->nodes = typed; },
          "Also compare these nodes, or all")
      ->expected(0, 1);
  add_proof_options(command, *options);
}

}  // namespace sanity::cli
