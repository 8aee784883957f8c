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

Presence presence_in(const Config& config, std::uint32_t job, int restart) {
  const auto interrupted = store::RunningJobs(config).find_interrupted(job);
  if (interrupted && interrupted->restart == restart) return Presence::rebooted;
  const auto current = store::JobFolder(job, config.run_dir).prolog_record();
  return current && current->restart == restart ? Presence::held : Presence::left;
}

Aftermath read_aftermath(const Config& config, const Record& prolog) {
  if (const Presence presence = presence_in(config, prolog.job, prolog.restart); presence != Presence::held)
    return {presence};
  const auto job = store::RunningJobs(config).find(prolog.job).value_or(store::RunningJob{.id = prolog.job});
  return {Presence::held, store::JobFolder(prolog.job, config.run_dir).failures(),
          count_oom_kills(config, prolog, job)};
}

}  // namespace sanity::engine
