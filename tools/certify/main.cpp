#include <CLI/CLI.hpp>

#include "base/exit_status.hpp"
#include "base/mistyped.hpp"
#include "tools/certify/options.hpp"

namespace sanity::certify {
namespace {

int parse_and_certify(int count, char** arguments) {
  CLI::App app("Burns in nodes, and grades their compute, cooling, network and storage.", "sanity-check certify");
  app.footer(
      "Exit status: 0 pass or warn; 1 fail; 3 incomplete, or it could not begin. With --compare: 1 if a grade got "
      "worse, and otherwise 0. Bad usage or configuration gives 2.");
  CertifyOptions options;
  const auto add = [&](const char* name, auto& value, const char* type, const char* description) {
    return app.add_option(name, value, description)->type_name(type);
  };
  // A script's unset variable must not burn the login node, or fill the home.
  const auto filled = [](const std::string& typed) { return trim(typed).empty() ? "it is empty" : ""; };
  add("nodes,-w,--nodes", options.nodes, "LIST",
      "Host lists, as in gpu[01-04] gpu17; with no partition either, this machine without Slurm")
      ->check(filled);
  add("-p,--partition", options.partition, "NAME", "All of its nodes, or those of the list")->check(filled);
  add("--reservation", options.reservation, "NAME", "Use the nodes although they are in this reservation")
      ->check(filled);
  app.add_flag("--wait", options.wait, "Queue for the nodes, as a job always does; --wait=2h sets a limit");
  add("-t,--duration", options.duration, "TIME", "Of the burn: 90s, 2h, or Slurm's syntax (10m)");
  add("-o,--output", options.output, "FILE", "The certificate, with its page beside it (certificate-DATE-TIME.json)");
  add("--skip", options.skip, "LIST", "Of burn, network, storage and combined")->allow_extra_args(false);
  add("--storage-dir", options.storage_dir, "FOLDER", "Where to write checkpoints (storage_dir, or your home)")
      ->check(filled);
  add("--set", options.settings, "CHECK.KEY=VALUE", "A check's parameter")->allow_extra_args(false);
  add("--rack-map", options.rack_map, "FILE", "Lines of NODES,RACK,POSITION,INLET (certify.rack_map)");
  add("--inlet", options.inlet_celsius, "CELSIUS", "The inlet temperature of nodes with no sensor");
  add("--device", options.device, "auto|cuda|cpu", "The GPUs if a node has any, and otherwise the CPU (auto)");
  add("--slurm-option", options.slurm_options, "OPTION", "For the job, as in --slurm-option=--account=ops")
      ->allow_extra_args(false);
  app.add_flag("--drain", options.drain, "Drain the nodes that a check convicts");
  add("--compare", options.compare, "FILE", "Run nothing, and compare an earlier certificate with a later")
      ->expected(2);
  add("--draw", options.draw, "FILE", "Run nothing, and print a stored certificate as an HTML page")
      ->check(CLI::ExistingFile)
      ->excludes("--compare");
  add("--config", options.config, "FILE", "The configuration (sanity-check.conf beside slurm.conf)");
  app.add_flag("--json", options.json, "Print one JSON object")->excludes("--draw");
  app.add_flag("--html", options.html, "Print the comparison as an HTML page")->excludes("--json");
  app.add_flag("--agent", options.agent)->group("");
  app.add_flag("--outside-job", options.outside_job)->group("");
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) refuse_mistyped(app);
    return app.exit(error) == 0 ? exit_healthy : exit_bad_input;
  }
  return run_certify(options);
}

}  // namespace
}  // namespace sanity::certify

int main(int count, char** arguments) {
  return sanity::run_as_command([&] { return sanity::certify::parse_and_certify(count, arguments); });
}
