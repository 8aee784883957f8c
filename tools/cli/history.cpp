#include <cstdio>
#include <ctime>

#include "tools/cli/commands.hpp"
#include "tools/cli/nodes.hpp"

namespace sanity::cli {

namespace {

int show_history(const Config& config, const std::string& node, bool rma, bool json) {
  const fs::path folder = store::node_folder(config.shared_dir, node);
  // Whether a node's jobs fail too often depends on all the others.
  report::Fleet fleet = survey_fleet(config, node);
  if (fleet.states && !fleet.states->contains(node) && !fleet.files.contains(node))
    throw InputError("Slurm has no node '" + node + "', and no history of it is on file.");

  store::Timeline timeline =
      fleet.has_files ? store::read_timeline(folder, fleet.notes).value_or(store::Timeline()) : store::Timeline();
  const report::NodeReport report =
      report::make_node_report(fleet, node, std::move(timeline), config, std::time(nullptr));
  if (json) {
    std::fputs((rma ? report::to_rma_json_text(report) : report::to_json_text(report)).c_str(), stdout);
  } else {
    std::fputs((rma ? report::to_rma_text(report) : report::to_text(report)).c_str(), stdout);
  }
  return exit_status_of(fleet);
}

}  // namespace

void add_history_command(CommandLine& line) {
  const auto node = std::make_shared<std::string>();
  const auto rma = std::make_shared<bool>();
  CLI::App& history = line.add({"history", "Show what is known of a node and its GPUs.",
                                "0 pass, warn or skipped; 1 slow or fault; 3 inconclusive",
                                [&line, node, rma] { return show_history(line.config(), *node, *rma, line.json()); }});
  history.add_option("node", *node, "The node's name")->required();
  history.add_flag("--rma", *rma, "What a vendor asks for: serials, slots, firmware, counters and log lines");
}

}  // namespace sanity::cli
