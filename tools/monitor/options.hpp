// The command lines of the three programs. CLI11 is slow to compile, so only options.cpp includes it.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace sanity::monitor {

struct Option {
  std::string name;  // without dashes for a positional argument
  std::string type;
  std::string* value;  // holds the default
  std::string help;
};

struct Switch {
  std::string name;
  bool* value;
  std::string help;
};

struct Command {
  std::string name;
  std::string description;
  std::string exit_statuses;  // all but 2
  std::vector<Option> options;
  std::vector<Switch> switches;
  std::function<int()> run;
  std::string bad_input = "usage";  // what gives 2
};

// Parses, runs, and turns an exception into a message and the exit status that every command gives for it.
int run_command(const Command& command, int count, char** arguments);

struct Address {
  std::string host;
  int port = 0;

  std::string text() const;
};

// "HOST:PORT", "[::1]:PORT", or a port alone, which is then on `default_host`. Throws InputError.
Address parse_address(const std::string& typed, const std::string& default_host);

}  // namespace sanity::monitor
