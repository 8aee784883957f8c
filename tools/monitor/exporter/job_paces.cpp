// What the watch says of each job that this node gathers.
#include <algorithm>
#include <charconv>
#include <ctime>
#include <ranges>

#include "base/system_files.hpp"
#include "store/job_folder.hpp"
#include "store/watch_files.hpp"
#include "tools/monitor/exporter/sources.hpp"

namespace sanity::monitor {
namespace {

// The file is renewed every 2 s, so an older one was left by a watch that has died.
constexpr std::int64_t pace_fresh_seconds = 30;
constexpr std::size_t most_paces_shown = 64;
constexpr std::size_t most_culprits_shown = 16;
constexpr std::size_t most_stragglers_shown = 8;

struct GatheredJob {
  std::uint32_t id = 0;
  JobPace pace;
};

// Operations that do not match need not stop the job, and may spoil its data all the same.
bool has_stall(const JobPace& pace) {
  return pace.stalled || pace.hang == HangKind::mismatch;
}

std::vector<GatheredJob> gathered_jobs(const fs::path& root) {
  std::vector<GatheredJob> jobs;
  for (const fs::path& folder : entries_of(job_folder(0, root).parent_path())) {
    const std::string name = folder.filename();
    std::uint32_t id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (name != std::to_string(id)) continue;
    auto pace = store::WatchFiles(id, root).pace();
    const std::int64_t now = std::time(nullptr);
    if (pace && pace->time >= now - pace_fresh_seconds && pace->time <= now + pace_fresh_seconds) {
      jobs.push_back({id, std::move(*pace)});
    }
  }
  // An array of healthy tasks must not crowd out a job in trouble.
  std::ranges::sort(jobs, {}, [](const GatheredJob& job) {
    return std::tuple(!has_stall(job.pace), job.pace.stragglers.empty(), job.id);
  });
  jobs.resize(std::min(jobs.size(), most_paces_shown));
  return jobs;
}

// Whoever looks at a node should see what it is accused of, wherever the job is gathered.
Labels at_rank(const RankPlace& place, const Labels& job, Labels::value_type more) {
  Labels labels = {{"node", place.node}};
  labels.insert(labels.end(), job.begin(), job.end());
  labels.insert(labels.end(), {{"rank", place.rank < 0 ? "" : std::to_string(place.rank)}, std::move(more)});
  return labels;
}

void add_pace(Metrics& metrics, const JobPace& pace, const Labels& job) {
  metrics.add({"sanity_job_watched_ranks", "The job's ranks that report to the watch, and are alive."}, pace.ranks,
              job);
  metrics.add({"sanity_job_unwatched_ranks", "The job's ranks that do not report."}, pace.unwatched_ranks, job);
  if (pace.ranks == 0) return;
  metrics.add({"sanity_job_operations_per_second", "NCCL's operations, of the mean rank."}, pace.operations_per_second,
              job);
  if (pace.step_seconds > 0) {
    metrics.add({"sanity_job_step_seconds", "How long a step of the job takes."}, pace.step_seconds, job);
  }
  if (pace.step_seconds > 0 || pace.waiting_share > 0) {
    metrics.add({"sanity_job_waiting_ratio", "The share of a step that the median rank spends in NCCL's kernels."},
                pace.waiting_share, job);
  }
}

void add_stalls(Metrics& metrics, const JobPace& pace, const Labels& job) {
  metrics.add({"sanity_job_pause_seconds", "How long the job's present pause has lasted."}, pace.pause_seconds, job);
  metrics.add({"sanity_job_stalled", "1 while the pause is unusual for this job."}, pace.stalled, job);
  metrics.add({"sanity_job_stalls_total", "The unusual pauses of this try."}, pace.stalls, job);
  metrics.add({"sanity_job_stalled_seconds_total", "The time in them."}, pace.stalled_seconds, job);
  if (!has_stall(pace)) return;
  // Without the pids, since two series with the same labels would spoil a textfile.
  std::set<RankPlace> places;
  for (const RankPlace& place : pace.culprits | std::views::take(most_culprits_shown)) {
    places.insert({place.rank, place.node});
  }
  if (places.empty()) places.emplace();
  for (const RankPlace& place : places) {
    metrics.add({"sanity_job_stall_duration_seconds", "How long the present stall has lasted, for each culprit."},
                pace.pause_seconds, at_rank(place, job, {"kind", std::string(name_of(pace.hang))}));
  }
}

void add_job_stragglers(Metrics& metrics, const JobPace& pace, const Labels& job) {
  std::set<RankPlace> shown;
  for (const Straggler& straggler : pace.stragglers | std::views::take(most_stragglers_shown)) {
    if (!shown.insert({straggler.place.rank, straggler.place.node}).second) continue;
    const Labels labels = at_rank(straggler.place, job, {"cause", std::string(name_of(straggler.cause))});
    metrics.add(
        {"sanity_job_straggler_slowness_ratio", "How much longer the rank's work takes than that of its peers."},
        straggler.slower, labels);
    metrics.add({"sanity_job_straggler_cost_ratio", "The share of the job's time that the straggler loses."},
                straggler.cost, labels);
    metrics.add({"sanity_job_straggler_lost_gpu_seconds", "What all ranks have lost to it since it began."},
                3600 * straggler.gpu_hours_lost, labels);
  }
}

}  // namespace

Source watch_source(const ExporterContext& context) {
  return [&root = context.config.run_dir, users = std::map<std::uint32_t, std::string>()](Metrics& metrics) mutable {
    std::map<std::uint32_t, std::string> present;
    for (const auto& [id, pace] : gathered_jobs(root)) {
      std::string& user = present[id] = users[id];
      if (user.empty()) user = store::JobFolder(id, root).prolog_record().value_or(Record()).user;
      const Labels job = {{"slurm_job", std::to_string(id)}, {"user", user}};
      add_pace(metrics, pace, job);
      add_stalls(metrics, pace, job);
      add_job_stragglers(metrics, pace, job);
    }
    users = std::move(present);
  };
}

}  // namespace sanity::monitor
