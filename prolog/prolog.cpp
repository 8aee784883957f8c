#include "prolog/prolog.hpp"

#include <syslog.h>
#include <unistd.h>

#include <ctime>
#include <limits>

#include "core/handover.hpp"
#include "prolog/bench.hpp"
#include "prolog/enforce.hpp"
#include "prolog/gres.hpp"
#include "prolog/job_output.hpp"

namespace sanity {
namespace {

// Room for the calls to Slurm, after the checks have used their whole budget.
constexpr std::chrono::seconds enforcing_time{240};

std::int64_t number_in(const char* name) {
  const std::string text = variable(name);
  return text.empty() ? 0 : parse_integer(text, 0, std::numeric_limits<std::uint32_t>::max());
}

// The owner can forge the request. A bad one must not switch the site's own checks off.
Request read_request() {
  try {
    return decode_request(variable(("SPANK_" + std::string(request_variable)).c_str()));
  } catch (const InputError& error) {
    syslog(LOG_NOTICE, "job %s: %s", variable("SLURM_JOB_ID").c_str(), error.what());
    return {};
  }
}

// The script of a job that a prolog ends never starts, so nothing else would write to its output.
void tell_owner(const Slurm& slurm, const Job& job, const Lines& lines) {
  const bool task = !job.array_task.empty();
  std::string pattern = variable("SLURM_JOB_STDOUT");
  if (pattern.empty()) pattern = task ? "slurm-%A_%a.out" : "slurm-%j.out";
  const std::string id = std::to_string(job.id);
  const std::string user = variable("SLURM_JOB_USER");
  const auto name = expand_output_pattern(pattern, {{'A', job.array_id},
                                                    {'a', task ? job.array_task : "4294967294"},
                                                    {'j', id},
                                                    {'J', id},
                                                    {'N', job.nodes.empty() ? "" : job.nodes.front()},
                                                    {'n', "0"},
                                                    {'s', "batch"},
                                                    {'t', "0"},
                                                    {'u', user},
                                                    {'x', slurm.job_name(job)}});
  append_as_owner(std::filesystem::path(variable("SLURM_JOB_WORK_DIR")) / name, join(lines, "\n") + "\n", user,
                  static_cast<uid_t>(number_in("SLURM_JOB_UID")), static_cast<gid_t>(number_in("SLURM_JOB_GID")));
}

// The job must have left the running state before the prolog returns, or its script starts.
void act_on_failure(const Config& config, const Plan& plan, Record& record) {
  const Slurm slurm(config);
  const Job job = slurm.job(record.job);
  const Sentence sentence = enforce(config, plan, record.findings, job, record.restart);
  record.fate = sentence.fate;
  record.reason = sentence.reason;
  // Another node's prolog may have ended this try already.
  if (sentence.fate == Fate::ran || !job.is_running() || job.restart != record.restart) return;
  if (sentence.fate == Fate::requeued) {
    requeue_or_cancel(slurm, job);
  } else {
    slurm.cancel(job);
  }
  try {
    if (job.batch) tell_owner(slurm, job, sentence.lines);
  } catch (const std::exception& error) {
    syslog(LOG_WARNING, "job %u: its owner was not told: %s", job.id, error.what());
  }
}

}  // namespace

int run_prolog() {
  const auto start = Clock::now();
  if (number_in("SLURM_JOB_ID") >= first_unallocated_job) return 0;
  alarm(enforcing_time.count());
  const Config config = load_site_config();
  alarm(static_cast<unsigned>((config.limits.prolog_budget + enforcing_time).count()));

  Record record{.job = static_cast<std::uint32_t>(number_in("SLURM_JOB_ID")),
                .restart = static_cast<int>(number_in("SLURM_JOB_RESTART_COUNT")),
                .node = variable("SLURMD_NODENAME"),
                .time = std::time(nullptr)};
  const Plan plan = make_plan(config, read_request(), variable("SLURM_JOB_PARTITION"), record.restart);
  record.gated = plan.has_gate();
  record.selection = select_job_gpus(variable("SLURM_JOB_GPUS"), variable("CUDA_VISIBLE_DEVICES"), record.node,
                                     slurm_conf_path().parent_path() / "gres.conf");

  const Watch budget{.deadline = start + config.limits.prolog_budget};
  record.measurements = measure_with_retest(
      {config, record.node, Stage::prolog, record.selection, plan.settings, budget}, plan.node_checks);
  record.findings = judge(record.measurements, config.thresholds);
  record.seconds = seconds_since(start);

  int status = 0;
  try {
    if (fails(record.findings, plan)) act_on_failure(config, plan, record);
  } catch (const SlurmError& error) {
    syslog(LOG_ERR, "job %u failed its checks, and Slurm could not be told: %s", record.job, error.what());
    if (plan.mode == Mode::enforce && is_failure(overall(record.findings))) status = halt_status;
  }
  keep(config, record);
  return status;
}

}  // namespace sanity
