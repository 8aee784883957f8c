// sanity-checkd. All that it must remember is in files, so any signal may end it at any moment.
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <thread>

#include <CLI/CLI.hpp>

#include "base/exit_status.hpp"
#include "daemon/node_watch.hpp"
#include "daemon/service.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "store/daemon_lock.hpp"

namespace sanity::daemon {
namespace {

[[noreturn]] void serve(const std::string& node) {
  if (geteuid() != 0) throw InputError("only root can run sanity-checkd, since it drains nodes.");
  Config config = load_site_config();
  const FileLock lock = store::take_daemon_lock(config.run_dir, 2s);
  if (!lock.held()) throw InputError("sanity-checkd is running on this node already.");
  syslog(LOG_INFO, "release %s watches %s", SANITY_VERSION, node.c_str());
  NodeWatch watch(std::move(config), node);
  for (;; std::this_thread::sleep_for(tick_interval)) watch.tick(Clock::now());
}

int run(int count, char** values) {
  std::string node = probes::own_node_name();
  CLI::App app(
      "Watches this node's hardware and its jobs' other nodes, and runs root's tests. It stays in the foreground.",
      "sanity-checkd");
  app.add_option("--node", node, "This node's name in Slurm, if that is not its short host name")->type_name("NAME");
  app.set_version_flag("--version", "sanity-checkd " SANITY_VERSION);
  try {
    app.parse(count, values);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_healthy : exit_bad_input;
  }
  open_log();
  umask(022);
  serve(std::string(trim(node)));
}

}  // namespace
}  // namespace sanity::daemon

int main(int count, char** values) {
  return sanity::run_as_command([&] { return sanity::daemon::run(count, values); });
}
