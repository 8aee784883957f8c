#include "store/job_log.hpp"

#include <fcntl.h>

#include <fstream>
#include <ranges>
#include <set>

#include "base/file_lock.hpp"
#include "base/json.hpp"
#include "base/log.hpp"
#include "store/running_jobs.hpp"

namespace sanity::store {
namespace {

constexpr std::string_view log_file = "job-log";
constexpr std::string_view older_log_file = "job-log.1";
// Over a thousand jobs of eight GPUs.
constexpr std::uintmax_t most_log_bytes = 512U << 10U;
constexpr std::size_t most_listed_jobs = 100;

struct LoggedJob {
  std::uint32_t job = 0;
  int restart = 0;
  std::string user;
  std::int64_t time = 0;
  std::set<std::string> gpus;
  bool any_gpu = false;    // it is not known which it used
  std::int64_t ended = 0;  // a line that has this has only the job besides
};

SANITY_JSON_FIELDS(LoggedJob, job, restart, user, time, gpus, any_gpu, ended)

std::set<std::string> gpus_of(const Record& prolog) {
  std::set<std::string> gpus;
  for (const std::string& id : prolog.selection.ids) {
    if (id.starts_with("GPU-") || id.starts_with("MIG-")) gpus.insert(id);
  }
  for (const Measurement& measurement : prolog.measurements) {
    if (is_gpu(measurement.device.kind) && !measurement.device.uuid.empty()) gpus.insert(measurement.device.uuid);
    for (const Reading& gpu : measurement.readings) {
      const bool own = measurement.check == "gpu" && gpu.numbers.contains("own") && gpu.numbers.at("own") == 1;
      if (own && gpu.facts.contains("uuid")) gpus.insert(gpu.facts.at("uuid"));
    }
  }
  return gpus;
}

// The starts, the oldest first, each with its end if that is on file.
std::vector<LoggedJob> read_job_log(const fs::path& state_dir) {
  std::vector<LoggedJob> starts;
  std::map<std::uint32_t, std::int64_t> ends;
  for (const std::string_view name : {older_log_file, log_file}) {
    std::ifstream file(state_dir / name);
    for (std::string line; std::getline(file, line);) {
      try {
        auto logged = parse_json<LoggedJob>(line);
        if (logged.ended > 0) ends[logged.job] = logged.ended;
        if (logged.time > 0) starts.push_back(std::move(logged));
      } catch (const Json::exception&) {
        // A crash can leave half a line.
        continue;
      }
    }
  }
  std::ranges::stable_sort(starts, {}, &LoggedJob::time);
  for (LoggedJob& start : starts) start.ended = ends[start.job];
  return starts;
}

}  // namespace

void JobLog::append(const std::string& line) const {
  or_log([&] {
    const fs::path file = config_.state_dir / log_file;
    fs::create_directories(config_.state_dir);
    const Descriptor log(
        checked(open(file.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644), "cannot open " + file.string()));
    if (!write_all(log.get(), line + "\n")) throw std::runtime_error("cannot write " + file.string());
    if (fs::file_size(file) < most_log_bytes) return;
    const FileLock lock(config_.state_dir / "job-log.lock", std::chrono::seconds(0));
    if (lock.held() && fs::file_size(file) >= most_log_bytes) fs::rename(file, config_.state_dir / older_log_file);
  });
}

void JobLog::note_start(const Record& prolog) const {
  LoggedJob start{prolog.job, prolog.restart, prolog.user, prolog.time, gpus_of(prolog)};
  const Selection& selection = prolog.selection;
  start.any_gpu = selection.mapping != GpuMapping::exact ||
                  (is_gpu(selection.kind) && start.gpus.size() < std::max<std::size_t>(1, selection.ids.size()));
  append(dump(start));
}

void JobLog::note_end(std::uint32_t job, std::int64_t time) const {
  append(dump({{"job", job}, {"ended", time}}));
}

void JobLog::list_jobs(Exposure& exposure, const Record& unstarted) const {
  const std::vector<LoggedJob> starts = read_job_log(config_.state_dir);
  const std::vector<RunningJob> running = RunningJobs(config_).all();
  std::error_code ignored;
  exposure.cut_short = fs::exists(config_.state_dir / older_log_file, ignored) &&
                       (starts.empty() || starts.front().time > exposure.last_passed);
  for (const LoggedJob& start : std::views::reverse(starts)) {
    const bool had_it = !exposure.on_gpu || start.any_gpu || start.gpus.contains(exposure.device);
    // A job that shared the device may have begun before the pass.
    const bool since_pass = start.time >= exposure.last_passed || start.ended > exposure.last_passed ||
                            (start.ended == 0 && std::ranges::count(running, start.job, &RunningJob::id) > 0);
    if (!had_it || !since_pass || (start.job == unstarted.job && start.restart == unstarted.restart) ||
        std::ranges::count(exposure.jobs, start.job, &ExposedJob::job) > 0)
      continue;
    if (exposure.jobs.size() == most_listed_jobs) {
      exposure.cut_short = true;
      return;
    }
    exposure.jobs.push_back({start.job, start.user, start.time});
  }
}

}  // namespace sanity::store
