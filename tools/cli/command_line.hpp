// The command line of sanity-check, to which each command adds its options, its exit statuses and its work.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>

#include "base/exit_status.hpp"
#include "core/config/config.hpp"

namespace sanity::cli {

struct Command {
  std::string name;
  std::string description;
  std::string exit_statuses;                         // all but 2, as in "0 pass; 1 slow or fault; 3 inconclusive"
  std::function<int()> run;                          // returns the exit status, and throws InputError for bad usage
  std::string bad_input = "usage or configuration";  // what gives 2
};

class CommandLine {
 public:
  CommandLine();

  // The command gets --config and --json. The caller adds its other options to the result.
  CLI::App& add(Command command);
  // A program of its own, which reads its own options, so that this one needs none of its libraries.
  void add_program(const std::string& name, const std::string& description);
  // Parses the arguments, and runs the command that they name.
  int run(int count, char** arguments);

  // These are for a command that runs.
  const std::string& config_file() const { return config_file_; }
  Config config() const { return config_file_.empty() ? load_site_config() : load_config(config_file_); }
  bool json() const { return json_; }

 private:
  void add_config_option(CLI::App& app);

  CLI::App app_;
  std::vector<std::pair<const CLI::App*, std::function<int()>>> commands_;
  std::string config_file_;
  bool json_ = false;
};

}  // namespace sanity::cli
