#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "report/array_tasks.hpp"
#include "report/job_report.hpp"
#include "report/pages.hpp"
#include "slurm/client.hpp"
#include "store/job_records.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/job_id.hpp"

namespace sanity::cli {
namespace {

// `known` is Slurm's job of that id, and is empty if there is none.
report::FoundTasks tasks_under(std::uint32_t id, const Job& known, const slurm::Client& slurm,
                               const store::JobRecords& store) {
  const bool is_array = !known.array_task.empty() && known.array_id == std::to_string(id);
  if (known.id != 0 && !is_array) return {};
  return report::find_tasks(id, is_array ? slurm.tasks_of(id) : std::vector<Job>(), store);
}

int status_of(report::JobState state) {
  if (state == report::JobState::failed) return exit_unhealthy;
  return state == report::JobState::inconclusive ? exit_inconclusive : exit_healthy;
}

int list_checks(bool json) {
  fmt::print("{}", json ? report::catalogue_as_json_text() : describe_catalogue());
  return exit_healthy;
}

int report_job(const Config& config, const std::string& job, bool json, bool html) {
  const slurm::Client slurm(config);
  const bool shared = !config.shared_dir.empty();
  const store::JobRecords store(shared ? config.shared_dir : config.state_dir);
  const auto [id, one_task] = find_job(slurm, config, job);

  Job known;
  std::string name;
  std::string why_unknown;
  try {
    known = slurm.job(id);
    if (html) name = slurm.job_name(known);
  } catch (const slurm::Error& error) {
    why_unknown = error.what();
  }
  auto [records, notes] = store.read_job(id);
  auto [tasks, array_notes] = one_task ? report::FoundTasks() : tasks_under(id, known, slurm, store);
  if (records.empty() && known.id == 0 && tasks.empty())
    throw InputError(fmt::format("there is no record of job {}: {}", id, why_unknown));
  if (!shared) {
    notes.emplace_back("shared_dir is not set, so the other nodes' figures are missing.");
    array_notes.push_back(notes.back());
  }

  report::JobReport report = report::make_job_report(id, std::move(records), known);
  report.notes = std::move(notes);
  const report::ArrayReport array = report::make_array_report(id, tasks, std::move(array_notes));
  if (html) {
    report::print_page(tasks.empty() ? report::job_page(report, name) : report::array_page(array, name),
                       fmt::format("job-{}", id));
  } else if (json) {
    fmt::print("{}", report::to_json_text(report, tasks));
  } else {
    fmt::print("{}\n", join(tasks.empty() ? report::to_text(report) : report::to_text(array), "\n"));
  }
  return status_of(std::max(report.state, array.state));
}

}  // namespace

void add_list_command(CommandLine& line) {
  line.add(
      {"list", "List the checks, presets and parameters.", "0", [&line] { return list_checks(line.json()); }, "usage"});
}

void add_report_command(CommandLine& line) {
  const auto job = std::make_shared<std::string>();
  const auto html = std::make_shared<bool>();
  CLI::App& report = line.add({"report", "Show why a job failed and what its checks found, try by try.",
                               "0 the last try passed, is being checked or was not checked; 1 it failed its checks, or "
                               "failed by the hardware; 3 inconclusive",
                               [&line, job, html] { return report_job(line.config(), *job, line.json(), *html); },
                               "usage or configuration, or a job that is not known,"});
  report.add_option("job", *job, "A job's or an array's id, or ARRAY_TASK")->required();
  report.add_flag("--html", *html, "Print an HTML page; on a terminal, save it as job-JOB.html")->excludes("--json");
}

}  // namespace sanity::cli
