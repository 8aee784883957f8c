// The program behind the Prolog and the plugin. Its arguments are private to them.
#include <sys/stat.h>
#include <sys/wait.h>
#include <syslog.h>

#include <csignal>
#include <cstdio>
#include <limits>

#include "base/log.hpp"
#include "base/text.hpp"
#include "engine/team/agent.hpp"
#include "prolog/stages.hpp"

namespace sanity::prolog {
namespace {

std::uint32_t as_id(const std::string& text) {
  return static_cast<std::uint32_t>(parse_integer(text, 0, std::numeric_limits<std::uint32_t>::max()));
}

int as_count(const std::string& text) {
  return text.empty() ? 0 : static_cast<int>(parse_integer(text, 0, std::numeric_limits<int>::max()));
}

int dispatch(const std::vector<std::string>& arguments) {
  const auto is = [&](std::string_view role, std::size_t count) {
    return arguments.size() == count + 1 && arguments[0] == role;
  };
  if (is("prolog", 0)) return run_prolog();
  if (is("epilog", 0)) return run_epilog();
  if (is("sweep", 0)) return run_sweep(false);
  // The first is from a plugin of release 0.1.0.
  if (is("failed", 1)) return note_failed_task(as_id(arguments[1]), {}, W_EXITCODE(1, 0));
  if (is("failed", 2)) return note_failed_task(as_id(arguments[1]), {}, as_count(arguments[2]));
  if (is("failed", 5)) {
    const TaskFailure failure{as_count(arguments[2]), as_id(arguments[3]), as_id(arguments[4]),
                              parse_integer(arguments[5], 0, std::numeric_limits<std::int64_t>::max())};
    return note_failed_task(as_id(arguments[1]), failure, failure.status);
  }
  if (is("postmortem", 2)) return run_postmortem(as_id(arguments[1]), as_count(arguments[2]));
  if (is("idle", 0)) return run_sweep(true);
  if (is("look", 2)) return run_look(arguments[1], arguments[2] == "followed");
  if (is("silent", 2) || is("answers", 2)) return run_inquiry(as_id(arguments[1]), arguments[2], is("answers", 2));
  if (is("watched", 1)) return run_for_watch(as_id(arguments[1]));
  if (is("agent", 3)) {
    engine::run_agent(parse_name<Stage>("stage", arguments[1]), as_id(arguments[2]), as_count(arguments[3]));
    return 0;
  }
  if (is("needed", 1)) return say_if_root_side_is_needed(as_id(arguments[1]));
  // The words "warden", "appeal" and "plead" are those of plugins that a running Slurm may still have loaded.
  if (is("warden", 2)) return run_root_side({as_id(arguments[1]), arguments[2]});
  if (is("appeal", 2)) {
    const std::string& request = arguments[2];
    return run_root_side({as_id(arguments[1]), request.substr(1), false, request.starts_with('1')});
  }
  if (is("script", 3)) return hold_script({as_id(arguments[1]), arguments[2]}, as_count(arguments[3]));
  if (is("command", 3)) return hold_command({as_id(arguments[1]), arguments[2], false, arguments[3] == "again"});
  if (is("admit", 2)) return admit(arguments[1], arguments[2]);
  if (is("plead", 0)) return relay();
  if (is("lifetime", 0)) return say_credential_lifetime();
  if (is("release", 2)) return release_tasks(as_id(arguments[1]), arguments[2]);
  if (is("release-here", 1)) return release_tasks_here(arguments[1]);
  throw InputError("this program is started by Slurm. The command for people is sanity-check.");
}

}  // namespace
}  // namespace sanity::prolog

int main(int count, char** values) {
  const std::vector<std::string> arguments(values + 1, values + count);
  // slurmd logs what its own hooks print.
  const bool hook = arguments.size() == 1 && arguments[0] != "plead" && arguments[0] != "idle";
  sanity::open_log("sanity-check", LOG_PID | (hook ? LOG_PERROR : 0));
  umask(022);
  // Jobs ask Slurm for the first two as a warning, which is meant for their script. The others come of its output.
  for (const int number : {SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  try {
    return sanity::prolog::dispatch(arguments);
  } catch (const std::exception& error) {
    const std::string message = sanity::printable(error.what(), 600);
    // A job that asked for nothing is not told of the site's troubles.
    const bool unasked = arguments.size() == 4 && arguments[0] == "command" && arguments[2].empty();
    if (!unasked && !hook) std::fprintf(stderr, "sanity-check: not checked: %s\n", message.c_str());
    syslog(LOG_ERR, "%s", message.c_str());
    return 2;
  }
}
