// The report for a terminal.
#include <fmt/format.h>

#include "base/dates.hpp"
#include "report/stats/stats.hpp"

namespace sanity::report::stats {
namespace {

constexpr std::size_t most_nodes_shown = 10;

// "0.0042", "12.5", "1,234,567"
std::string amount(double value) {
  if (std::isnan(value)) return "unknown";
  if (value < 99.95) return value > 0 && value < 0.001 ? "<0.001" : fmt::format("{:.3g}", value);
  std::string digits = fmt::format("{:.0f}", value);
  for (std::ptrdiff_t place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, ",");
  return digits;
}

std::string percent(double value) {
  if (std::isnan(value)) return "unknown";
  return value < 1 ? amount(value) + "%" : fmt::format("{:.2f}%", value);
}

std::string hours_in_words(double hours) {
  return std::isnan(hours) ? "-" : length_in_words(3600 * hours);
}

class StatsWriter {
 public:
  explicit StatsWriter(const StatsReport& report) : report_(report) {}

  std::string write() {
    write_head();
    if (report_.first_record < report_.until) {
      write_checks();
      write_failures();
      write_outages();
      write_losses();
      write_job_sizes();
      write_worst_nodes();
    }
    if (!assumptions_.empty()) section("Estimated (~), on these assumptions");
    for (const std::string& assumption : assumptions_) lines_.push_back("  " + assumption);
    if (!report_.notes.empty()) section("Missing");
    for (const std::string& note : report_.notes) lines_.push_back("  " + note);
    return join(lines_, "\n") + "\n";
  }

 private:
  void section(const std::string& title) { lines_.insert(lines_.end(), {"", title}); }

  void figure(std::string_view label, const std::string& value, const std::string& detail = "") {
    lines_.push_back("  " + std::string(trim(fmt::format("{:<28}{:<22}  {}", label, value, detail))));
  }

  // Columns of numbers lie to the right; the first and the last are text.
  void table(const std::vector<Lines>& rows, bool ends_in_text) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const Lines& row : rows) {
      for (std::size_t column = 0; column < row.size(); ++column)
        widths[column] = std::max(widths[column], row[column].size());
    }
    for (const Lines& row : rows) {
      std::string line = fmt::format("  {:<{}}", row[0], widths[0]);
      for (std::size_t column = 1; column < row.size(); ++column)
        line += fmt::format("  {:>{}}", row[column], ends_in_text && column + 1 == row.size() ? 0 : widths[column]);
      lines_.push_back(line);
    }
  }

  // Marks an estimate, and keeps each sentence of its assumption for the foot.
  std::string marked(std::string_view path, const std::string& text) {
    const std::string assumption = report_.assumption_of(path);
    if (assumption.empty() || text == "unknown" || text == "-") return text;
    for (std::size_t start = 0; start < assumption.size();) {
      const std::size_t end = std::min(assumption.find(". ", start), assumption.size() - 1) + 1;
      const std::string sentence = assumption.substr(start, end - start);
      if (std::ranges::count(assumptions_, sentence) == 0) assumptions_.push_back(sentence);
      start = end + 1;
    }
    return "~" + text;
  }

  // An estimate has no more than three digits that mean anything.
  std::string hours_at(const std::string& path, double hours) {
    return marked(path, amount(report_.assumption_of(path).empty() ? hours : std::stod(fmt::format("{:.3g}", hours))));
  }

  std::string held(const std::string& path, const HeldHours& hours) {
    const bool gpus = report_.in_gpu_hours && !std::isnan(hours.gpu_hours);
    if (std::isnan(hours.node_hours)) return "unknown";
    return gpus ? hours_at(path + ".gpu_hours", hours.gpu_hours) + " GPU-hours" : node_hours(path, hours);
  }

  std::string node_hours(const std::string& path, const HeldHours& hours) {
    return hours_at(path + ".node_hours", hours.node_hours) + " node-hours";
  }

  void write_head() {
    const std::string gpus = report_.gpus > 0 ? ", " + counted(*report_.gpus, "GPU") : "";
    lines_.push_back(fmt::format("From {} to {}: {}{}", format_date(report_.since),
                                 format_date(report_.until, "%Y-%m-%d %H:%M %Z"), counted(report_.nodes, "node"),
                                 gpus));
    if (report_.first_record == report_.until) {
      lines_.emplace_back("Nothing is on file for this period.");
    } else if (report_.first_record > report_.since) {
      lines_.push_back("Nothing is on file from before " + format_date(report_.first_record) +
                       ", so rates are for the time since.");
    }
    if (report_.counts_drills) lines_.emplace_back("Drills are counted as real failures.");
  }

  void write_checks() {
    const ChecksBalance& checks = report_.checks;
    const MovedJobs& moved = report_.moved;
    section("The checks");
    figure("saved", held("checks.saved", checks.saved));
    const bool has_share = !std::isnan(checks.cost_percent);
    figure("cost", held("checks.cost", checks.cost),
           has_share ? marked("checks.cost_percent", percent(checks.cost_percent)) + " of the jobs' time" : "");
    figure("moved off a bad node", counted(moved.jobs, "job"),
           moved.tries > 0 ? fmt::format("{} requeued, {} on a spare", moved.requeued, moved.with_spare) : "");
    if (moved.stopped > 0) figure("stopped on a bad node", counted(moved.stopped, "job"), "before the script began");
  }

  void write_failures() {
    const FailureCounts& failures = report_.failures;
    section("Failures");
    figure("of hardware", fmt::format("{} on {}", failures.count, counted(failures.nodes, "node")),
           std::isnan(failures.per_1000_node_days) || failures.count == 0
               ? ""
               : fmt::format("one in {}; {} in 1,000 node-days", hours_in_words(failures.hours_between),
                             amount(failures.per_1000_node_days)));
    Lines apart;
    if (failures.drills > 0) apart.push_back(counted(failures.drills, "drill"));
    if (failures.would_be_drains > 0) apart.push_back(counted(failures.would_be_drains, "would-be drain"));
    if (failures.not_ready > 0) apart.push_back(counted(failures.not_ready, "node") + " not ready");
    if (const int tries = report_.moved.drills + report_.interrupted.drills; tries > 0)
      apart.push_back(counted(tries, "job") + " that met a drill");
    if (!apart.empty()) figure("not counted", join(apart));
    if (report_.causes.empty()) return;
    std::vector<Lines> rows = {{"cause", "failures", "nodes", "node-hours out", "for example"}};
    for (const CauseCount& cause : report_.causes) {
      rows.push_back({printable(cause.check + " " + cause.cause, 60), amount(cause.failures), amount(cause.nodes),
                      marked("causes.node_hours_out", amount(cause.node_hours_out)), printable(cause.example, 70)});
    }
    lines_.emplace_back();
    table(rows, true);
  }

  void write_outages() {
    const TimeOut& out = report_.out_of_service;
    section("Out of service");
    figure("for failures", node_hours("out_of_service.hardware", out.hardware));
    if (out.not_ready.node_hours > 0) figure("not ready", node_hours("out_of_service.not_ready", out.not_ready));
    if (out.drills.node_hours > 0) figure("for drills", node_hours("out_of_service.drills", out.drills));
    figure("by others", node_hours("out_of_service.others", out.others));
    figure("availability", marked("out_of_service.availability_percent", percent(out.availability_percent)));
    const RepairTimes& repair = report_.repair;
    const auto length = [&](const char* name, double hours) {
      return marked(fmt::format("repair.{}_hours", name), hours_in_words(hours));
    };
    if (repair.count > 0) {
      figure("time to repair", "median " + length("median", repair.median_hours),
             fmt::format("mean {}, 9 in 10 within {}, longest {}", length("mean", repair.mean_hours),
                         length("p90", repair.p90_hours), length("longest", repair.longest_hours)));
    }
    Lines more;
    if (repair.by_remedy > 0) more.push_back(fmt::format("{} of them after a reset or reboot", repair.by_remedy));
    if (repair.open > 0) more.push_back(fmt::format("{} still out", repair.open));
    if (repair.unknown_end > 0) more.push_back(fmt::format("{} with no end on file", repair.unknown_end));
    figure("back in service", amount(repair.count), join(more));
  }

  void write_losses() {
    const HardwareLoss& lost = report_.lost_to_hardware;
    section("Lost to hardware");
    figure("on nodes out of service", held("lost_to_hardware.out_of_service", lost.out_of_service));
    figure("in jobs that it ended", held("lost_to_hardware.work", lost.work),
           fmt::format("{}, {} restarted", counted(report_.interrupted.tries, "interruption"),
                       report_.interrupted.restarted));
    figure("in all", held("lost_to_hardware.total", lost.total));
    section("Jobs");
    if (report_.jobs) {
      figure("ran for", held("jobs.time", report_.jobs->time),
             fmt::format("in {} start{}", amount(static_cast<double>(report_.jobs->tries)),
                         report_.jobs->tries == 1 ? "" : "s"));
    }
    figure("effective training time",
           marked("jobs.effective_percent", percent(report_.jobs ? report_.jobs->effective_percent : NAN)));
  }

  void write_job_sizes() {
    if (report_.job_sizes.empty()) return;
    std::vector<Lines> rows = {{"nodes", "starts", "hours run", "interruptions", "time between failures", "expected"}};
    for (const JobSizeClass& size : report_.job_sizes) {
      rows.push_back({size.most_nodes == 1 ? "1" : fmt::format("{}-{}", size.least_nodes, size.most_nodes),
                      amount(static_cast<double>(size.tries)), amount(size.run_hours), amount(size.interruptions),
                      hours_in_words(size.hours_between),
                      marked("job_sizes.expected_hours_between", hours_in_words(size.expected_hours_between))});
    }
    lines_.emplace_back();
    table(rows, false);
  }

  void write_worst_nodes() {
    if (report_.worst_nodes.empty()) return;
    section("Worst nodes");
    std::vector<Lines> rows = {{"node", "failures", "node-hours out", "latest failure"}};
    for (const FailingNode& node :
         std::span(report_.worst_nodes).first(std::min(most_nodes_shown, report_.worst_nodes.size()))) {
      rows.push_back({node.node, amount(node.failures),
                      marked("worst_nodes.node_hours_out", amount(node.node_hours_out)),
                      fmt::format("{}  {}{}", format_date(node.last_failure, "%Y-%m-%d"),
                                  printable(node.last_cause, 70), node.out_now ? " (still out)" : "")});
    }
    table(rows, true);
    if (report_.worst_nodes.size() > most_nodes_shown)
      lines_.push_back(
          fmt::format("  and {} more; the other formats list all", report_.worst_nodes.size() - most_nodes_shown));
  }

  const StatsReport& report_;
  Lines lines_;
  Lines assumptions_;
};

}  // namespace

std::string stats_text(const StatsReport& report) {
  return StatsWriter(report).write();
}

}  // namespace sanity::report::stats
