// What the daemon's processes share: their log, and how they start others. They decide nothing themselves, and start
// `stage` for that, which reads the configuration afresh.
#pragma once

#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#include "base/log.hpp"
#include "base/process.hpp"

namespace sanity::daemon {

inline void open_log() {
  // Under systemd, the standard error goes to the journal too.
  base::open_log("sanity-checkd", LOG_PID | (variable("JOURNAL_STREAM").empty() ? LOG_PERROR : 0));
}

// One of the installation's programs, with what slurmd would tell it.
inline Launch on_node(const std::string& node, Arguments arguments, Lifetime lifetime) {
  arguments.front() = own_program(arguments.front());
  Environment environment = inherit({"SLURM_CONF", "SLURM_CONF_SERVER"});
  environment["SLURMD_NODENAME"] = node;
  return {.arguments = std::move(arguments), .environment = std::move(environment), .lifetime = lifetime};
}

inline Launch with_our_log(Launch launch) {
  launch.descriptors[STDERR_FILENO] = STDERR_FILENO;
  launch.environment.merge(inherit({"JOURNAL_STREAM"}));
  return launch;
}

// For a connection to each node of a large job.
inline void allow_most_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// It goes on if the daemon is killed, so that no drain or requeue is left half done.
inline std::unique_ptr<Process> start_stage(const std::string& node, Arguments arguments) {
  arguments.insert(arguments.begin(), "stage");
  return std::make_unique<Process>(on_node(node, std::move(arguments), Lifetime::independent));
}

}  // namespace sanity::daemon
