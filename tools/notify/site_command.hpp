// Runs a command of the site's, under a time limit.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/process.hpp"

namespace sanity::notify {

struct SiteCommand {
  std::string label;  // for the log
  std::vector<std::string> arguments;
  Environment variables;
  std::string input;
  std::chrono::milliseconds limit = std::chrono::minutes(2);
};

struct CommandEnd {
  bool succeeded = false;
  std::string logged;
};

// Runs it with no shell, kills it at its limit, and logs how it ended.
CommandEnd run_site_command(const SiteCommand& command);

}  // namespace sanity::notify
