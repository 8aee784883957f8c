#include "engine/node_failure.hpp"

#include "base/log.hpp"
#include "engine/keep.hpp"

namespace sanity::engine {
namespace {

void give_lost_verdict(slurm::Scheduler& slurm, const JobContext& context, const store::RunningJob& here,
                       const FailureEvidence& evidence, const Names& crashed, const FollowRestart& follow) {
  Record record = record_made_here(context, here);
  record.crashed = crashed;
  // What an administrator does on purpose is no news to them.
  record.told_before = crashed.empty();
  or_log([&] { keep_job_away(slurm, context.config, here, crashed); });
  give_verdict(slurm, context, record, evidence, follow);
}

// A spare that the job gave back is still on the prolog's list. Slurm ends a job as soon as a node of its own is down.
bool went_down_without_job(const NodeState& state, std::uint32_t job) {
  constexpr std::time_t seconds_until_epilog = 120;
  return state.our_drain().value_or(DrainReason()).job != job &&
         std::time(nullptr) - state.since > seconds_until_epilog;
}

}  // namespace

JobContext context_of_try(const Config& config, const store::RunningJob& here, Job job) {
  job.id = here.id;
  job.user = here.user;
  if (!job.is_running() || job.restart != here.restart) job.keep_only(here.nodes());
  // A later try is not ours to end.
  if (std::exchange(job.restart, here.restart) != here.restart) job.state = job.state_reason = "";
  return {config, std::move(job), here.plan(config)};
}

Record record_made_here(const JobContext& context, const store::RunningJob& here) {
  Record record = record_of(context.job, Stage::postmortem);
  record.node = here.node;
  return record;
}

void keep_job_away(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, const Names& crashed) {
  if (crashed.empty() || here.plan(config).mode == Mode::observe || fetch_brake_switch(config).on) return;
  const Job job = slurm.job(here.id);
  if (job.restart != here.restart + 1 || job.is_running()) return;
  const auto is_sound = [&](const std::string& node) { return std::ranges::count(crashed, node) == 0; };
  const auto others = std::ranges::count_if(slurm.usable_nodes(job), is_sound, &UsableNode::name);
  const bool named = !std::ranges::all_of(job.required_nodes, is_sound);
  if (!named && others >= std::ssize(here.nodes())) slurm.exclude(job, crashed);
}

bool explain_end_by_slurm(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, const Job& job,
                          const FollowRestart& follow) {
  const JobContext context = context_of_try(config, here, job);
  FailureEvidence evidence{.preempted = job.preempted};
  Names crashed;
  if (!job.preempted && (job.restart != here.restart || job.has_lost_a_node())) {
    for (const auto& [node, state] : slurm.node_states(here.hostlist)) {
      if (context.plan.spares > 0 && went_down_without_job(state, here.id)) continue;
      if (state.down) evidence.lost[node] = "is down: " + printable(state.reason, 120);
      if (state.died) crashed.push_back(node);
    }
  }
  if (evidence.lost.empty() && !evidence.preempted) return false;
  // The first and the last node both come here.
  const std::string& first = context.job.nodes.front();
  if (here.node == first || evidence.lost.contains(first))
    give_lost_verdict(slurm, context, here, evidence, crashed, follow);
  return true;
}

void report_own_crash(slurm::Scheduler& slurm, const Config& config, const std::vector<store::RunningJob>& interrupted,
                      const FollowRestart& follow) {
  for (const store::RunningJob& here : interrupted) {
    Job job;
    or_log([&] { job = slurm.job(here.id); });
    // Its epilog could not remove the entry.
    if (job.state == "COMPLETED" && job.restart == here.restart) continue;
    JobContext context = context_of_try(config, here, job);
    // Slurm can take minutes to miss a script. Any other node the job may do without, and it is judged if it fails.
    if (context.job.is_running() && !(job.batch && job.batch_host == here.node)) {
      Record record = record_made_here(context, here);
      record.findings = {lost_node(here.node, rebooted_under_job)};
      record.crashed = {here.node};
      bool requeued = false;
      or_log([&] {
        requeued = restart_or_warn(slurm, context, record, {.lost = {{here.node, rebooted_under_job}}}, follow);
      });
      if (!requeued) keep(config, record);
    } else {
      give_lost_verdict(slurm, context, here, {.lost = {{here.node, rebooted_under_job}}}, {here.node}, follow);
    }
  }
}

}  // namespace sanity::engine
