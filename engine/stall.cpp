#include "engine/stall.hpp"

#include "base/log.hpp"
#include "engine/keep.hpp"
#include "store/job_folder.hpp"
#include "store/watch_files.hpp"

namespace sanity::engine {

Delivery deliver(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, WatchMessage message) {
  const Job job = slurm.job(here.id);
  const bool has_ended = store::JobFolder(here.id, config.run_dir).has(store::Mark::reviewed);
  if (!job.is_running() || job.restart != message.restart || has_ended) return Delivery::over;
  if (job.is_suspended()) return Delivery::suspended;

  const Plan plan = here.plan(config);
  const bool asks_to_end = message.stall.kind != HangKind::none;
  const bool ends = asks_to_end && job.batch && plan.watch == Watch::restart && plan.mode == Mode::enforce &&
                    !fetch_brake_switch(config).on;
  if (asks_to_end) {
    message.lines.emplace_back(ends ? "  This try is ended, and its nodes are tested."
                                    : "  The checks only observe here, so the job is left running.");
  }
  // The command of an srun or salloc has no output of its own.
  const auto tell = [&] {
    if (job.batch && !message.lines.empty()) or_log([&] { slurm.tell_owner(job, message.lines); });
  };
  if (!ends) {
    tell();
    return asks_to_end ? Delivery::left_running : Delivery::told;
  }

  syslog(LOG_NOTICE, "job %u is ended, since %s", job.id, printable(message.stall.evidence, 400).c_str());
  const store::WatchFiles files(here.id, config.run_dir);
  files.save(message.stall);
  try {
    slurm.end_script(job);
  } catch (const slurm::Error&) {
    // It must not explain whatever ends the job later.
    files.save(Stall());
    throw;
  }
  tell();
  return Delivery::over;
}

}  // namespace sanity::engine
