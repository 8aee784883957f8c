// rollout: what enforcing would have done, and whether to switch it on.
#include "report/rollout/rollout.hpp"

#include <cstdio>
#include <ctime>

#include "base/dates.hpp"
#include "report/pages.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/nodes.hpp"

namespace sanity::cli {
namespace {

struct RolloutOptions {
  std::string since = "30d";
  bool html = false;
  bool drop_in = false;
};

int show_rollout(const Config& config, const RolloutOptions& options, bool json) {
  const std::int64_t now = std::time(nullptr);
  const std::int64_t since = parse_since(options.since, now);
  const report::Fleet fleet = survey_fleet(config);
  const report::Rollout rollout =
      report::make_rollout(report::read_observations(config, fleet, since), fleet, config, since, now);
  if (options.html) {
    report::print_page(report::rollout_page(rollout), "rollout");
  } else if (options.drop_in) {
    std::fputs(report::drop_in_of(rollout).c_str(), stdout);
  } else {
    std::fputs((json ? report::to_json_text(rollout) : report::to_text(rollout)).c_str(), stdout);
  }
  if (std::fflush(stdout) != 0) throw std::system_error(errno, std::generic_category(), "cannot write the report");
  if (!rollout.has_evidence()) return exit_inconclusive;
  return rollout.can_enforce ? exit_healthy : exit_unhealthy;
}

}  // namespace

void add_rollout_command(CommandLine& line) {
  const auto options = std::make_shared<RolloutOptions>();
  CLI::App& rollout = line.add({"rollout", "Show what enforcing would have done, and fit thresholds to this fleet.",
                                "0 ready to enforce; 1 not yet; 3 nothing to go by",
                                [&line, options] { return show_rollout(line.config(), *options, line.json()); }});
  rollout.add_option("--since", options->since, "A date, or a length such as 2w (30d)")->type_name("TIME");
  rollout.add_flag("--html", options->html, "Print an HTML page; on a terminal, save it as rollout.html")
      ->excludes("--json");
  rollout.add_flag("--drop-in", options->drop_in, "Print only the file for sanity-check.conf.d")
      ->excludes("--json", "--html");
}

}  // namespace sanity::cli
