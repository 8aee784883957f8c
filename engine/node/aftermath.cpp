#include "engine/node/aftermath.hpp"

#include "base/log.hpp"
#include "core/judge/kernel_log/oom.hpp"
#include "core/judge/kernel_log/sighting.hpp"
#include "probes/devices/sysfs/kernel_log.hpp"
#include "store/job_folder.hpp"
#include "store/running_jobs.hpp"

namespace sanity::engine {
namespace {

int count_oom_kills(const Config& config, const Record& prolog, const store::RunningJob& job) {
  const auto looked = std::ranges::find(prolog.measurements, "kernel-log", &Measurement::check);
  const LogState before = looked == prolog.measurements.end() ? LogState() : log_state_in(looked->readings);
  // Where the group's path names no job, only the owner's one job on the node can be told.
  const auto jobs = store::RunningJobs(config).all();
  const bool alone = before.known && std::ranges::count(jobs, job.uid, &store::RunningJob::uid) == 1;
  int kills = 0;
  // So many end the look at a log that is written as fast as it is read.
  int left = 2'000'000;
  const auto count = [&](const KmsgRecord& record, bool /*after_gap*/) {
    const auto kill =
        record.from_kernel && record.sequence >= before.next ? parse_oom_kill(record.message) : std::nullopt;
    if (kill && (kill->job == job.id || (kill->job == 0 && alone && kill->uid == job.uid))) ++kills;
    return --left > 0;
  };
  or_log([&] { probes::KernelLog(config.sysroot).read(count); });
  return kills;
}

}  // namespace

Aftermath read_aftermath(const Config& config, const Record& prolog) {
  const store::RunningJobs running(config);
  const auto interrupted = running.find_interrupted(prolog.job);
  if (interrupted && interrupted->restart == prolog.restart) return {Presence::rebooted};
  const store::JobFolder folder(prolog.job, config.run_dir);
  const auto current = folder.prolog_record();
  if (!current || current->restart != prolog.restart) return {Presence::left};
  const store::RunningJob job = running.find(prolog.job).value_or(store::RunningJob{.id = prolog.job});
  return {Presence::held, folder.failures(), count_oom_kills(config, prolog, job)};
}

}  // namespace sanity::engine
