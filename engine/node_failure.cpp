#include "engine/node_failure.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "core/model/wording.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/team/coordinator.hpp"
#include "probes/devices/sysfs/own_devices.hpp"

namespace sanity::engine {
namespace {

bool has_node(const Names& nodes, const std::string& node) {
  return std::ranges::count(nodes, node) > 0;
}

// As it was in that try. Slurm lists only the nodes that are still completing a job, and may have forgotten it.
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

void give_lost_verdict(slurm::Scheduler& slurm, const JobContext& context, const store::RunningJob& here,
                       const FailureEvidence& evidence, const Names& crashed, const FollowRestart& follow) {
  Record record = record_made_here(context, here);
  record.crashed = crashed;
  // What an administrator does on purpose is no news to them.
  record.told_before = crashed.empty();
  or_log([&] { keep_job_away(slurm, context.config, here, crashed); });
  give_verdict(slurm, context, record, evidence, follow);
}

// Until they are down, Slurm waits for them to clean up, and the job cannot start again. That ends all their jobs.
void give_up_on(slurm::Scheduler& slurm, const Names& dead, const std::set<std::string>& busy) {
  for (const auto& [node, state] : slurm.node_states(compress_hostlist(dead))) {
    if (state.out_of_service && !state.down && !busy.contains(node)) slurm.set_down({node}, state.reason);
  }
}

}  // namespace

void keep_job_away(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, const Names& crashed) {
  if (crashed.empty() || here.plan(config).mode == Mode::observe || fetch_brake_switch(config).on) return;
  const Job job = slurm.job(here.id);
  if (job.restart != here.restart + 1 || job.is_running()) return;
  const auto others = std::ranges::count_if(slurm.usable_nodes(job),
                                            [&](const UsableNode& node) { return !has_node(crashed, node.name); });
  const bool named =
      std::ranges::any_of(job.required_nodes, [&](const std::string& node) { return has_node(crashed, node); });
  if (!named && others >= std::ssize(here.nodes())) slurm.exclude(job, crashed);
}

Names find_dead_nodes(slurm::Scheduler& slurm, const Config& config, const Names& suspects, const Names& job_nodes) {
  Names dead = slurm.unreachable(suspects);
  if (dead.empty()) return {};
  // A node that dies with its rack has company.
  Names others = job_nodes;
  std::erase_if(others, [&](const std::string& node) { return has_node(suspects, node); });
  if (!others.empty()) std::ranges::move(slurm.unreachable(others), std::back_inserter(dead));

  const std::string own = probes::own_node_name();
  const auto witness = std::find_if(job_nodes.rbegin(), job_nodes.rend(),
                                    [&](const std::string& node) { return node != own && !has_node(dead, node); });
  if (witness == job_nodes.rend()) return dead;
  Job asked;
  asked.keep_only({*witness});
  Coordinator coordinator(slurm, config, asked, Stage::retest, {Clock::now() + 15s});
  const Replies replies = coordinator.ask({.task = Task::witness, .subject = compress_hostlist(dead)});
  if (coordinator.is_lost(*witness)) return dead;
  const Names confirmed = split(replies.at(*witness).text, ",");
  std::erase_if(dead, [&](const std::string& node) { return !has_node(confirmed, node); });
  return dead;
}

bool look_into_silence(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here,
                       const std::string& silent, const FollowRestart& follow) {
  Names dead = find_dead_nodes(slurm, config, {silent}, here.nodes());
  if (dead.empty()) {
    syslog(LOG_WARNING, "sanity-checkd on %s does not answer, but the node does, so nothing is done", silent.c_str());
    return false;
  }
  const Job job = slurm.job(here.id);
  // The job may have given it back as a spare.
  std::erase_if(dead, [&](const std::string& node) { return !has_node(job.nodes, node); });
  if (dead.empty() || !job.is_running() || job.restart != here.restart) return true;

  JobContext context = context_of_try(config, here, job);
  Record record = record_made_here(context, here);
  FailureEvidence evidence;
  for (const std::string& node : dead) {
    evidence.lost[node] = stopped_answering;
    record.findings.push_back(lost_node(node, stopped_answering));
  }
  enforce_on_nodes(slurm, config, context.plan, record, job.nodes.size());
  const std::set<std::string> busy =
      context.plan.watch == Watch::restart ? slurm.nodes_of_other_jobs(job) : std::set<std::string>();
  bool requeued = false;
  record.crashed = dead;
  or_log([&] { requeued = restart_or_warn(slurm, context, record, evidence, follow); });
  if (requeued) {
    give_up_on(slurm, dead, busy);
  } else {
    record.crashed.clear();
    keep(config, record);
  }
  return true;
}

void take_back_silence(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here) {
  Names back;
  for (const auto& [node, state] : slurm.node_states(here.hostlist)) {
    DrainReason ours{.worst = lost_node(node, stopped_answering), .job = here.id};
    ours.brief = state.our_drain().value_or(DrainReason()).brief;
    if (!state.down && state.reason == format_drain_reason(ours)) back.push_back(node);
  }
  for (const std::string& node : back.empty() ? Names() : slurm.unreachable(back)) std::erase(back, node);
  if (back.empty()) return;
  slurm.undrain(back);
  for (const std::string& node : back) {
    syslog(LOG_NOTICE, "resumed %s, which answers again", node.c_str());
    keep(config, {.stage = Stage::postmortem,
                  .node = node,
                  .time = std::time(nullptr),
                  .findings = {{.check = "host", .node = node, .verdict = Verdict::pass}},
                  .resumed = true});
  }
  const Job job = slurm.job(here.id);
  if (job.batch && job.is_running() && job.restart == here.restart)
    slurm.tell_owner(
        job, {printable("sanity-check: only the network was away. Back in service: " + compress_hostlist(back), 400)});
}

bool explain_end_by_slurm(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, const Job& job,
                          const FollowRestart& follow) {
  const JobContext context = context_of_try(config, here, job);
  FailureEvidence evidence{.preempted = job.preempted};
  Names crashed;
  if (!job.preempted && (job.restart != here.restart || job.has_lost_a_node())) {
    for (const auto& [node, state] : slurm.node_states(here.hostlist)) {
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
