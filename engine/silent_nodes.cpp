#include "engine/silent_nodes.hpp"

#include "base/log.hpp"
#include "base/system_files.hpp"
#include "core/model/wording.hpp"
#include "engine/enforce.hpp"
#include "engine/keep.hpp"
#include "engine/node_failure.hpp"
#include "engine/team/coordinator.hpp"
#include "probes/devices/sysfs/own_devices.hpp"
#include "store/job_folder.hpp"

namespace sanity::engine {
namespace {

bool has_node(const Names& nodes, const std::string& node) {
  return std::ranges::count(nodes, node) > 0;
}

// Nothing if there is no other node to ask, or no way to ask it.
std::optional<Names> dead_to_a_witness(slurm::Scheduler& slurm, const Config& config, const Names& dead,
                                       const Names& job_nodes) {
  const std::string own = probes::own_node_name();
  Names living = job_nodes;
  std::erase_if(living, [&](const std::string& node) { return node == own || has_node(dead, node); });
  if (living.empty()) return {};
  const std::string& witness = living.back();
  Job asked;
  asked.keep_only({witness});
  Coordinator coordinator(slurm, config, asked, Stage::retest, {Clock::now() + 15s});
  const Replies replies = coordinator.ask({.task = Task::witness, .subject = compress_hostlist(dead)});
  if (coordinator.is_lost(witness)) return {};
  return split(replies.at(witness).text, ",");
}

// A node that is out of service keeps its reason, so a fault that came during the silence shows only in a look. And
// the node would take a resume for an administrator's word that the fault has been dealt with.
std::string objection_to_resume(const Config& config, const Reply& reply) {
  if (reply.aftermath.presence != Presence::held) return "it has rebooted, or no longer has the job";
  for (const Finding& finding : judge(reply.measurements, config.thresholds)) {
    if (finding.verdict >= Verdict::inconclusive && !is_not_ready(finding)) return headline(finding);
  }
  return "";
}

// Those that were only cut off. Any that could not be asked is added to `still_silent`.
Names ask_to_vouch(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, const Names& nodes,
                   Names& still_silent) {
  if (nodes.empty()) return {};
  Job asked{.id = here.id, .restart = here.restart};
  asked.keep_only(nodes);
  Coordinator coordinator(slurm, config, asked, Stage::retest, {Clock::now() + 25s});
  Names sound;
  // The check is there to carry an agent's error.
  for (const auto& [node, reply] : coordinator.ask({.task = Task::vouch, .checks = {"host"}})) {
    if (coordinator.is_lost(node)) still_silent.push_back(node);
    if (const std::string objection = objection_to_resume(config, reply); objection.empty()) {
      sound.push_back(node);
    } else {
      syslog(LOG_WARNING, "%s answers again, but stays drained: %s", node.c_str(), objection.c_str());
    }
  }
  return sound;
}

Names drained_for_silence(const slurm::Scheduler& slurm, const Names& nodes) {
  Names drained;
  for (const auto& [node, state] : nodes.empty() ? NodeStates() : slurm.node_states(compress_hostlist(nodes))) {
    if (!state.down && is_drained_for_silence(state)) drained.push_back(node);
  }
  return drained;
}

}  // namespace

Names find_dead_nodes(slurm::Scheduler& slurm, const Config& config, const Names& suspects, const Names& job_nodes) {
  Names dead = slurm.unreachable(suspects);
  if (dead.empty()) return {};
  // A node that dies with its rack has company.
  Names others = job_nodes;
  std::erase_if(others, [&](const std::string& node) { return has_node(suspects, node); });
  if (!others.empty()) std::ranges::move(slurm.unreachable(others), std::back_inserter(dead));

  if (const auto confirmed = dead_to_a_witness(slurm, config, dead, job_nodes)) {
    std::erase_if(dead, [&](const std::string& node) { return !has_node(*confirmed, node); });
    return dead;
  }
  // On our word alone, the silence must last longer.
  for (int again = 0; again < 2 && !dead.empty(); ++again) dead = slurm.unreachable(dead);
  return dead;
}

bool look_into_silence(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here,
                       const std::string& silent, const FollowRestart& follow) {
  const store::JobFolder folder(here.id, config.run_dir);
  Names told = folder.silent_nodes();
  if (has_node(told, silent)) return true;
  Names dead = find_dead_nodes(slurm, config, {silent}, here.nodes());
  if (dead.empty()) {
    syslog(LOG_WARNING, "sanity-checkd on %s does not answer, but the node does, so nothing is done", silent.c_str());
    return false;
  }
  const Job job = slurm.job(here.id);
  // The job may have given it back as a spare.
  std::erase_if(dead, [&](const std::string& node) { return !has_node(job.nodes, node) || has_node(told, node); });
  if (dead.empty() || !job.is_running() || job.restart != here.restart) return true;

  JobContext context = context_of_try(config, here, job);
  Record record = record_made_here(context, here);
  FailureEvidence evidence{.silent = dead};
  for (const std::string& node : dead) {
    evidence.lost[node] = stopped_answering;
    record.findings.push_back(lost_node(node, stopped_answering));
  }
  told.insert(told.end(), dead.begin(), dead.end());
  if (enforce_on_nodes(slurm, config, context.plan, record, job.nodes.size())) folder.set_silent_nodes(told);
  bool requeued = false;
  record.crashed = dead;
  or_log([&] { requeued = restart_or_warn(slurm, context, record, evidence, follow); });
  if (!requeued) {
    record.crashed.clear();
    keep(config, record);
  }
  return true;
}

void take_back_silence(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here) {
  const store::JobFolder folder(here.id, config.run_dir);
  Names answering = folder.silent_nodes();
  if (answering.empty()) return;
  Names still = slurm.unreachable(answering);
  std::erase_if(answering, [&](const std::string& node) { return has_node(still, node); });
  const Names sound = ask_to_vouch(slurm, config, here, drained_for_silence(slurm, answering), still);
  // An administrator may have taken one over during its looks.
  const Names back = drained_for_silence(slurm, sound);
  if (!back.empty()) slurm.undrain(back);
  folder.set_silent_nodes(still);
  for (const std::string& node : back) {
    syslog(LOG_NOTICE, "resumed %s, which answers again", node.c_str());
    keep(config, {.stage = Stage::postmortem,
                  .node = node,
                  .time = std::time(nullptr),
                  .findings = {{.check = "host", .node = node, .verdict = Verdict::pass}},
                  .resumed = true});
  }
  if (back.empty()) return;
  const Job job = slurm.job(here.id);
  if (job.batch && job.is_running() && job.restart == here.restart)
    slurm.tell_owner(
        job, {printable("sanity-check: only the network was down. Back in service: " + compress_hostlist(back), 400)});
}

bool is_drained_for_silence(const NodeState& state) {
  const DrainReason drain = state.our_drain().value_or(DrainReason());
  return drain.silent || (drain.brief && drain.worst.check == "host" && drain.worst.reason == Reason::unhealthy);
}

bool was_only_cut_off(const Config& config, const NodeState& state) {
  // The drain came some seconds after the silence began.
  constexpr double longest_delay_seconds = 60;
  const double silent_since = std::difftime(std::time(nullptr), state.since) + longest_delay_seconds;
  const DrainReason drain = state.our_drain().value_or(DrainReason());
  // A ticket renews the reason's time, and would hide a reboot that came before it.
  return drain.silent && drain.added.empty() && leading_number(config.sysroot / "proc/uptime") > silent_since;
}

}  // namespace sanity::engine
