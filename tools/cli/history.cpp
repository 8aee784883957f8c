#include <cstdio>
#include <ctime>

#include "base/parallel.hpp"
#include "report/ticket.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/nodes.hpp"

namespace sanity::cli {

namespace {

// A node's notes are those of the whole query, and its own.
std::vector<report::NodeReport> read_histories(const Config& config, const report::Fleet& fleet, const Names& nodes,
                                               std::int64_t now) {
  // Whether a node's jobs fail too often depends on all the others.
  const report::FleetJobs jobs = report::jobs_of(fleet, now - config.history.offender_window.count());
  std::vector<report::NodeReport> reports(nodes.size());
  read_in_parallel(nodes.size(), [&](std::size_t index) {
    Lines unreadable;
    const fs::path folder = store::node_folder(config.shared_dir, nodes[index]);
    auto timeline = fleet.has_files ? store::read_timeline(folder, unreadable) : std::nullopt;
    reports[index] = report::make_node_report(fleet, jobs, nodes[index],
                                              std::move(timeline).value_or(store::Timeline()), config, now);
    std::ranges::move(unreadable, std::back_inserter(reports[index].notes));
  });
  return reports;
}

template <typename Report>
void print_each(const std::vector<Report>& reports, bool json) {
  Lines texts;
  if (json) {
    texts.push_back(report::to_json_text(reports));
  } else {
    for (const Report& one : reports) texts.push_back(report::to_text(one));
  }
  std::fputs(join(texts, "\n").c_str(), stdout);
}

int show_history(const Config& config, const Names& nodes, bool rma, bool json) {
  const report::Fleet fleet = survey_fleet(config, {.nodes = {nodes.begin(), nodes.end()}});
  require_known(fleet, nodes);
  const std::int64_t now = std::time(nullptr);
  auto reports = read_histories(config, fleet, nodes, now);
  if (!rma) {
    print_each(reports, json);
    return exit_status_of(fleet);
  }
  std::vector<report::VendorTicket> tickets;
  for (report::NodeReport& report : reports) {
    const fs::path folder = store::node_folder(config.shared_dir, report.node);
    store::Server server = fleet.has_files ? store::read_server(folder, report.notes) : store::Server();
    // They have the site's paths, so they stay out of the ticket.
    for (const std::string& note : report.notes)
      std::fprintf(stderr, "sanity-check: %s\n", printable(note, 1000).c_str());
    tickets.push_back(report::make_ticket(report, std::move(server), now));
  }
  print_each(tickets, json);
  return exit_status_of(fleet);
}

}  // namespace

void add_history_command(CommandLine& line) {
  const auto lists = std::make_shared<Lines>();
  const auto rma = std::make_shared<bool>();
  CLI::App& history =
      line.add({"history", "Show what is known of nodes and their GPUs.", fleet_exit_statuses,
                [&line, lists, rma] { return show_history(line.config(), nodes_in_lists(*lists), *rma, line.json()); },
                fleet_bad_input});
  history.add_option("nodes", *lists, "As in gpu[01-04]")->required();
  history.add_flag("--rma", *rma,
                   "A ticket for the vendor: serials, the fault and the kernel's lines, and no user's name");
}

}  // namespace sanity::cli
