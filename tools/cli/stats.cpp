// stats
#include "report/stats/stats.hpp"

#include <cstdio>
#include <ctime>
#include <future>

#include "base/dates.hpp"
#include "report/pages.hpp"
#include "slurm/client.hpp"
#include "slurm/sacct_cache.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {
namespace {

namespace stats = report::stats;

struct StatsOptions {
  std::string since = "30d";
  std::string checkpoint_interval = "1h";
  std::string restart_time = "5m";
  bool drills = false;
  bool fresh = false;
  bool csv = false;
  bool html = false;
};

std::chrono::seconds assumed_length(const std::string& option, const std::string& typed) {
  try {
    return parse_duration(typed);
  } catch (const InputError& error) {
    throw InputError(option + ": " + error.what());
  }
}

stats::StatsSources gather_for_stats(const Config& config, const stats::StatsRequest& request, bool fresh) {
  // An outage that reaches into the period may have begun under another reason, which says whose it is.
  constexpr std::int64_t lead_seconds = 90 * store::seconds_per_day;
  const slurm::AccountingQuery wanted{request.since, request.since - lead_seconds, request.until,
                                      slurm::own_cache_folder(), fresh};
  auto accounting =
      std::async(std::launch::async, [&] { return slurm::read_accounting({config.slurm_bin_dir, 0s}, wanted); });
  stats::StatsSources sources;
  try {
    sources.gpus = slurm::gpus_by_node({config.slurm_bin_dir, 0s});
    sources.states = slurm::Client(config).all_node_states();
  } catch (const std::runtime_error& error) {
    sources.notes.push_back(std::string("Slurm did not answer (") + error.what() +
                            "), so the nodes' states and GPUs are missing.");
  }
  sources.history = stats::read_own_history(config, request);
  sources.accounting = accounting.get();
  return sources;
}

int show_stats(const CommandLine& line, const StatsOptions& options) {
  const std::int64_t now = std::time(nullptr);
  const stats::StatsRequest request{parse_since(options.since, now), now, options.drills,
                                    assumed_length("--checkpoint-interval", options.checkpoint_interval),
                                    assumed_length("--restart-time", options.restart_time)};
  const stats::StatsReport report = stats::make_stats(gather_for_stats(line.config(), request, options.fresh), request);
  if (!report.sources.history && !report.sources.accounted_jobs && !report.sources.accounted_outages) {
    // A report of no failures would read as good news.
    throw std::runtime_error("there is nothing to draw statistics from.\n  " + join(report.notes, "\n  "));
  }
  if (options.html) {
    report::print_page(stats::stats_page(report), "stats-" + format_date(now, "%Y-%m-%d"));
    return exit_healthy;
  }
  const auto as_text = options.csv ? stats::stats_csv : stats::stats_text;
  const std::string text = line.json() ? stats::stats_json(report) : as_text(report);
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write the report");
  return exit_healthy;
}

}  // namespace

void add_stats_command(CommandLine& line) {
  const auto options = std::make_shared<StatsOptions>();
  CLI::App& command = line.add({"stats", "Show failures, repairs and lost time, and what the checks saved and cost.",
                                "0 the report was made, whatever it shows; 3 neither shared_dir nor Slurm's accounting "
                                "can be read, or the report cannot be written",
                                [&line, options] { return show_stats(line, *options); }});
  command.add_option("--since", options->since, "A date, or a length such as 7d or 1y; 30d by default")
      ->type_name("TIME");
  command
      .add_option("--checkpoint-interval", options->checkpoint_interval,
                  "How often jobs are taken to save their work; 1h by default")
      ->type_name("TIME");
  command
      .add_option("--restart-time", options->restart_time,
                  "How long a job is taken to need to resume its work; 5m by default")
      ->type_name("TIME");
  command.add_flag("--drills", options->drills, "Count drills as real failures");
  command.add_flag("--fresh", options->fresh,
                   "Ask sacct again about past months, which are kept in ~/.cache/sanity-check");
  command.add_flag("--csv", options->csv, "Print CSV, a row for each figure")->excludes("--json");
  command.add_flag("--html", options->html, "Print an HTML page; on a terminal, save it as stats-DATE.html")
      ->excludes("--json", "--csv");
}

}  // namespace sanity::cli
