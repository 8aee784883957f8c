#include <limits>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"
#include "report/job_report.hpp"
#include "report/pages.hpp"
#include "slurm/client.hpp"
#include "store/job_records.hpp"
#include "tools/cli/commands.hpp"

namespace sanity::cli {
namespace {

std::uint32_t job_id(const slurm::Client& slurm, std::string_view typed) {
  const auto number = [&](std::string_view digits) {
    try {
      return static_cast<std::uint32_t>(parse_integer(digits, 0, std::numeric_limits<std::uint32_t>::max()));
    } catch (const InputError&) {
      throw InputError("'" + printable(typed, 60) + "' is not a job's id. Write it as 4711, or as 4711_3 in an array.");
    }
  };
  const auto mark = typed.find('_');
  if (mark == std::string_view::npos) return number(typed);
  return slurm.id_of_task(fmt::format("{}_{}", number(typed.substr(0, mark)), number(typed.substr(mark + 1))));
}

}  // namespace

int list_checks(bool json) {
  fmt::print("{}", json ? report::catalogue_as_json_text() : describe_catalogue());
  return exit_healthy;
}

int report_job(const Config& config, const std::string& job, bool json, bool html) {
  const slurm::Client slurm(config);
  const std::uint32_t id = job_id(slurm, trim(job));
  const bool shared = !config.shared_dir.empty();
  auto [records, notes] = store::JobRecords(shared ? config.shared_dir : config.state_dir).read_job(id);
  if (!shared) notes.emplace_back("shared_dir is not set, so the other nodes' figures are missing.");

  Job known;
  std::string name;
  try {
    known = slurm.job(id);
    if (html) name = slurm.job_name(known);
  } catch (const slurm::Error& error) {
    if (records.empty() && known.id == 0)
      throw InputError(fmt::format("there is no record of job {}: {}", id, error.what()));
  }
  report::JobReport report = report::make_job_report(id, std::move(records), known.restart_log, known.is_running());
  report.notes = std::move(notes);
  if (html) {
    report::print_page(report::job_page(report, name), fmt::format("job-{}", id));
  } else {
    fmt::print("{}", json ? report::to_json_text(report) : join(report::to_text(report), "\n") + "\n");
  }
  if (report.state == report::JobState::failed) return exit_unhealthy;
  return report.state == report::JobState::inconclusive ? exit_inconclusive : exit_healthy;
}

}  // namespace sanity::cli
