#include "store/running_jobs.hpp"

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "base/system_files.hpp"
#include "store/job_folder.hpp"
#include "store/json_file.hpp"

namespace sanity::store {

SANITY_JSON_FIELDS(RunningJob, id, restart, node, hostlist, partition, user, uid, request, boot)

namespace {

std::optional<RunningJob> read_running_job(const fs::path& file) {
  auto job = read_json_file<RunningJob>(file);
  // A draft has another name.
  if (job && file.filename() != std::to_string(job->id)) job.reset();
  return job;
}

std::vector<RunningJob> running_jobs_in(const fs::path& folder) {
  std::vector<RunningJob> jobs;
  for (const fs::path& file : entries_of(folder)) {
    if (auto job = read_running_job(file)) jobs.push_back(std::move(*job));
  }
  std::ranges::sort(jobs, {}, &RunningJob::id);
  return jobs;
}

}  // namespace

RunningJobs::RunningJobs(const Config& config)
    : run_dir_(config.run_dir),
      folder_(config.run_dir / "running"),
      copy_(config.state_dir / "running"),
      sysroot_(config.sysroot) {}

void RunningJobs::add(RunningJob job) const {
  job.boot = boot_id(sysroot_);
  for (const fs::path& folder : {folder_, copy_})
    or_log([&] { replace_file(folder / std::to_string(job.id), dump(job), false); });
}

void RunningJobs::remove(std::uint32_t job) const {
  for (const fs::path& folder : {folder_, copy_}) or_log([&] { fs::remove(folder / std::to_string(job)); });
}

void RunningJobs::prune() const {
  for (const RunningJob& job : all()) {
    if (!JobFolder(job.id, run_dir_).exists()) remove(job.id);
  }
  for (const RunningJob& job : running_jobs_in(copy_)) {
    if (job.boot == boot_id(sysroot_) && !find(job.id)) or_log([&] { fs::remove(copy_ / std::to_string(job.id)); });
  }
}

std::optional<RunningJob> RunningJobs::find(std::uint32_t job) const {
  return read_running_job(folder_ / std::to_string(job));
}

std::vector<RunningJob> RunningJobs::all() const {
  return running_jobs_in(folder_);
}

std::vector<RunningJob> RunningJobs::interrupted() const {
  std::vector<RunningJob> jobs;
  for (const fs::path& file : entries_of(copy_)) {
    // The second is for a state_dir that takes no writes.
    if (fs::exists(folder_ / file.filename()) || fs::exists(run_dir_ / "interrupted" / file.filename())) continue;
    const auto job = read_running_job(file);
    if (job && job->boot != boot_id(sysroot_)) jobs.push_back(*job);
  }
  return jobs;
}

void RunningJobs::set_aside(const RunningJob& job) const {
  const std::string name = std::to_string(job.id);
  or_log([&] { replace_file(run_dir_ / "interrupted" / name, dump(job), false); });
  or_log([&] { fs::remove(copy_ / name); });
}

std::optional<RunningJob> RunningJobs::find_interrupted(std::uint32_t job) const {
  for (const RunningJob& one : interrupted()) {
    if (one.id == job) return one;
  }
  return read_running_job(run_dir_ / "interrupted" / std::to_string(job));
}

}  // namespace sanity::store
