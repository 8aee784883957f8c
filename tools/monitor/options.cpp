#include "tools/monitor/options.hpp"

#include <CLI/CLI.hpp>

#include "base/exit_status.hpp"
#include "base/mistyped.hpp"
#include "base/text.hpp"

namespace sanity::monitor {

int run_command(const Command& command, int count, char** arguments) {
  CLI::App app(command.description, "sanity-check " + command.name);
  app.footer("Exit status: " + command.exit_statuses + ". Bad " + command.bad_input + " gives 2.");
  for (const Option& option : command.options) {
    const std::string help = option.value->empty() ? option.help : option.help + " (" + *option.value + ")";
    app.add_option(option.name, *option.value, help)->type_name(option.type);
  }
  for (const Switch& flag : command.switches) app.add_flag(flag.name, *flag.value, flag.help);
  return run_as_command([&] {
    try {
      app.parse(count, arguments);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0) refuse_mistyped(app);
      return app.exit(error) == 0 ? exit_healthy : exit_bad_input;
    }
    return command.run();
  });
}

std::string Address::text() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

Address parse_address(const std::string& typed, const std::string& default_host) {
  const std::string text(trim(typed));
  const auto colon = text.rfind(':');
  const bool bare = colon == std::string::npos;
  std::string host = bare ? "" : text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  try {
    return {host.empty() ? default_host : host,
            static_cast<int>(parse_integer(bare ? text : text.substr(colon + 1), 0, 65535))};
  } catch (const InputError& error) {
    throw InputError("--listen takes HOST:PORT or PORT: " + std::string(error.what()));
  }
}

}  // namespace sanity::monitor
