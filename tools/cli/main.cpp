// sanity-check, the command for people.
#include "tools/cli/commands.hpp"

int main(int count, char** arguments) {
  using namespace sanity::cli;
  return sanity::run_as_command([&] {
    CommandLine line;
    for (const auto add : {add_run_command, add_list_command, add_explain_command, add_brake_command, add_nodes_command,
                           add_history_command, add_service_commands, add_doctor_command, add_rollout_command,
                           add_stats_command, add_report_command, add_watch_command})
      add(line);
    line.add_program("certify", "Burn in nodes, and grade their compute, cooling, network and storage.");
    line.add_program("monitor", "Serve this node's metrics to Prometheus.");
    line.add_program("dashboard", "Serve a page that shows the cluster, from Prometheus.");
    line.add_program("diagnose", "Name the pattern in the metrics of a node or a job.");
    return line.run(count, arguments);
  });
}
