#include "tools/cli/command_line.hpp"

#include <unistd.h>

#include "base/mistyped.hpp"
#include "base/process.hpp"

namespace sanity::cli {
namespace {

[[noreturn]] void become(const std::string& name, const std::string& config_file, std::vector<std::string> arguments) {
  if (!config_file.empty()) arguments.insert(arguments.begin(), {"--config", config_file});
  arguments.insert(arguments.begin(), own_program(name));
  std::vector<char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](std::string& argument) { return argument.data(); });
  execv(pointers.front(), pointers.data());
  throw std::system_error(errno, std::generic_category(), "cannot start " + arguments.front());
}

}  // namespace

CommandLine::CommandLine()
    : app_("Checks GPU nodes in seconds. For a job, add --sanity-check=LIST to sbatch, srun or salloc.",
           "sanity-check") {
  app_.set_version_flag("--version", "sanity-check " SANITY_VERSION);
  app_.require_subcommand(1);
  app_.footer(
      "Exit status: 0 all is well; 1 something wrong was found; 2 bad usage or configuration; 3 no answer.\n"
      "Each command's --help says what they mean for it.");
  add_config_option(app_);
}

void CommandLine::add_config_option(CLI::App& app) {
  app.add_option("--config", config_file_, "The configuration (sanity-check.conf beside slurm.conf)")
      ->type_name("FILE");
}

CLI::App& CommandLine::add(Command command) {
  CLI::App& app = *app_.add_subcommand(command.name, command.description)->ignore_case();
  add_config_option(app);
  app.add_flag("--json", json_, "Print one JSON object");
  app.footer("Exit status: " + command.exit_statuses + ". Bad " + command.bad_input + " gives 2.");
  commands_.emplace_back(&app, std::move(command.run));
  return app;
}

void CommandLine::add_program(const std::string& name, const std::string& description) {
  CLI::App* program = app_.add_subcommand(name, description)->ignore_case()->prefix_command();
  program->set_help_flag();
  commands_.emplace_back(program, [this, name, program]() -> int { become(name, config_file_, program->remaining()); });
}

int CommandLine::run(int count, char** arguments) {
  try {
    app_.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) {
      refuse_mistyped(app_);
      // A program of its own has no options here.
      for (const CLI::App* command : app_.get_subcommands()) {
        if (!command->get_prefix_command()) refuse_mistyped(*command);
      }
    }
    return app_.exit(error) == 0 ? exit_healthy : exit_bad_input;
  }
  return std::ranges::find_if(commands_, [](const auto& command) { return command.first->parsed(); })->second();
}

}  // namespace sanity::cli
