#include "engine/stall.hpp"

#include "base/log.hpp"
#include "engine/keep.hpp"
#include "store/job_folder.hpp"
#include "store/watch_files.hpp"

namespace sanity::engine {
namespace {

struct Ruling {
  Delivery delivery = Delivery::told;
  std::string words;
};

Ruling rule_on_end(const Config& config, const Plan& plan, const Job& job) {
  if (plan.watch != Watch::restart || plan.mode != Mode::enforce)
    return {Delivery::left_running, "The site only reports failures here, so the job is left running."};
  if (!job.batch || !job.requeue_allowed)
    return {Delivery::left_running, "The job may not be requeued, so it is left running."};
  if (fetch_brake_switch(config).on)
    return {Delivery::postponed, "An administrator has paused all requeues, so the job is left running for now."};
  return {Delivery::over, "The script is being killed, and the job's nodes will be tested."};
}

}  // namespace

Delivery deliver(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, WatchMessage message) {
  const Job job = slurm.job(here.id);
  const bool has_ended = store::JobFolder(here.id, config.run_dir).has(store::Mark::reviewed);
  if (!job.is_running() || job.restart != message.restart || has_ended) return Delivery::over;
  if (job.is_suspended()) return Delivery::suspended;

  const bool asks_to_end = message.stall.kind != HangKind::none;
  const Ruling ruling = asks_to_end ? rule_on_end(config, here.plan(config), job) : Ruling();
  if (asks_to_end) message.lines.push_back("  " + ruling.words);
  // The command of an srun or salloc has no output of its own.
  const auto tell = [&] {
    if (job.batch && !message.lines.empty()) or_log([&] { slurm.tell_owner(job, message.lines); });
  };
  if (ruling.delivery != Delivery::over) {
    tell();
    return ruling.delivery;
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
