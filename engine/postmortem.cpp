#include "engine/postmortem.hpp"

#include "base/log.hpp"
#include "base/process.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/model/wording.hpp"
#include "engine/confirm.hpp"
#include "engine/node_failure.hpp"
#include "engine/root_side.hpp"
#include "engine/silent_nodes.hpp"
#include "store/recheck_turns.hpp"
#include "store/watch_files.hpp"

namespace sanity::engine {
namespace {

// A path that gives the turn back, or an empty one if there is nothing to give. Nothing if the job gets no turn.
std::optional<fs::path> take_turn_to_recheck(const Config& config, const Record& record) {
  if (record.array == 0) return fs::path();
  const fs::path& root = config.shared_dir.empty() ? config.state_dir : config.shared_dir;
  const auto take = [&] { return store::take_recheck_turn(root, record.array, record.time).value_or("").string(); };
  const auto turn = ask_detached(take, 2s);
  if (turn && turn->empty()) return std::nullopt;
  return turn.value_or("");
}

// The passive checks have been made by then. The owner's settings could make the others last for hours.
Plan plan_recheck(Plan plan, HangKind stall) {
  // A job that hung is owed a test of its GPUs and its links, whatever checks it asked for.
  if (stall != HangKind::none && stall != HangKind::mismatch) {
    if (std::ranges::count(plan.node_checks, "gemm") == 0) plan.node_checks.emplace_back("gemm");
    if (std::ranges::count(plan.collectives, "allreduce") == 0) plan.collectives.emplace_back("allreduce");
  }
  std::erase_if(plan.node_checks,
                [](const std::string& check) { return find_check(check).kind == CheckKind::passive; });
  std::erase_if(plan.collectives, [](const std::string& check) { return find_check(check).scope == Scope::owner; });
  plan.settings.clear();
  return plan;
}

// A job that is still being examined at its time limit would end as TIMEOUT, and not as FAILED.
std::chrono::seconds time_for_checks(const JobContext& context) {
  const auto budget = std::min(context.plan.timeout, context.config.limits.prolog_budget);
  if (!context.job.is_running() || context.job.end_time == 0) return budget;
  constexpr auto time_to_conclude = 8s;
  return std::min(budget, std::chrono::seconds(context.job.end_time - std::time(nullptr)) - time_to_conclude);
}

class Postmortem {
 public:
  Postmortem(slurm::Scheduler& slurm, JobContext context, int status, std::function<void()> tick)
      : slurm_(slurm),
        context_(std::move(context)),
        limit_{start_ + time_for_checks(context_), std::move(tick)},
        record_(record_of(context_.job, Stage::postmortem)),
        evidence_{.status = status,
                  .batch = context_.job.batch,
                  .recheck = Recheck::none_asked,
                  .stall = store::WatchFiles(context_.job.id, context_.config.run_dir).stall()} {}

  // They could load the nodes, or hold their GPUs.
  void end_leftovers() {
    evidence_.ended_milliseconds = std::chrono::system_clock::now().time_since_epoch() / 1ms;
    or_log([&] { evidence_.leftover_steps = slurm_.end_leftovers(context_.job); });
  }

  // Once for each component of the job.
  void examine(const JobContext& part) {
    if (has_cause()) return;
    or_log([&] {
      for (const std::string& node : find_dead_nodes(slurm_, part.config, part.job.nodes, part.job.nodes)) {
        evidence_.lost[node] = stopped_answering;
        evidence_.silent.push_back(node);
        evidence_.findings.push_back(lost_node(node, stopped_answering));
      }
    });
    if (has_cause()) return;
    Confirmation found;
    agents_.push_back(with_roots_agents(slurm_, part.config, part.job, Stage::postmortem, limit_,
                                        [&](Coordinator& agents) { found = test(agents, part); }));
    std::ranges::move(found.findings, std::back_inserter(evidence_.findings));
    std::ranges::move(found.measurements, std::back_inserter(record_.measurements));
    std::ranges::move(found.exposures, std::back_inserter(record_.exposures));
  }

  void conclude(const FollowRestart& follow) {
    // Tasks that bad hardware fails must not use up the array's turns.
    if (has_cause() && turn_ && !turn_->empty()) detach([&] { fs::remove(*turn_); }, 0ms);
    for (const auto& [node, what] : evidence_.lost) record_.crashed.push_back(node);
    record_.seconds = seconds_since(start_);
    give_verdict(slurm_, context_, std::move(record_), evidence_, follow);
  }

 private:
  bool has_cause() const {
    return !evidence_.lost.empty() || std::ranges::any_of(evidence_.findings, is_hardware_cause);
  }

  Confirmation review(Coordinator& agents, const JobContext& part) {
    Confirmation found;
    for (const auto& [node, reply] : agents.ask({.task = Task::review})) {
      evidence_.nodes[node] = reply.aftermath;
      if (reply.aftermath.presence == Presence::rebooted) evidence_.lost[node] = rebooted_under_job;
      if (agents.is_lost(node) || reply.aftermath.presence == Presence::left) {
        const std::string why = agents.is_lost(node) ? "the node did not answer" : "the node had left the job";
        const std::string more = agents.complaint().empty() ? "" : ": " + agents.complaint();
        found.findings.push_back({.node = node, .reason = Reason::checker_error, .detail = why + more});
      }
      std::ranges::copy(reply.measurements, std::back_inserter(found.measurements));
    }
    std::ranges::move(judge(found.measurements, part.config.thresholds), std::back_inserter(found.findings));
    return found;
  }

  Confirmation test(Coordinator& agents, JobContext part) {
    Confirmation found = review(agents, part);
    // A link that went down once explains the job's end, but leaves open whether the node is fit for the next.
    const auto convicts = [](const Finding& f) { return is_hardware_cause(f) && is_failure(f.verdict); };
    part.plan = plan_recheck(part.plan, evidence_.stall.kind);
    if (!evidence_.lost.empty() || std::ranges::any_of(found.findings, convicts) || part.plan.empty()) return found;
    if (!turn_) turn_ = take_turn_to_recheck(part.config, record_);
    evidence_.recheck = turn_ ? Recheck::done : Recheck::left_to_other_tasks;
    if (!turn_) return found;
    part.ended = true;
    Confirmation active = confirm(slurm_, agents, part);
    std::ranges::move(active.findings, std::back_inserter(found.findings));
    std::ranges::move(active.measurements, std::back_inserter(found.measurements));
    found.exposures = std::move(active.exposures);
    if (agents.is_out_of_time())
      found.findings.push_back(
          {.reason = Reason::checker_error, .detail = "the checks ran out of time", .by_user = true});
    return found;
  }

  slurm::Scheduler& slurm_;
  JobContext context_;
  Clock::time_point start_ = Clock::now();
  WaitLimit limit_;
  Record record_;
  FailureEvidence evidence_;
  std::optional<fs::path> turn_;
  // They keep the nodes from other jobs until the bad ones are drained.
  std::vector<std::unique_ptr<Coordinator>> agents_;
};

}  // namespace

void examine_after_script(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, int status,
                          const FollowRestart& follow, const std::function<void()>& still_runs) {
  const auto is_this_try = [&](const Job& job) {
    const bool runs = job.is_running() && job.restart == here.restart && !job.preempted;
    if (runs) still_runs();
    return runs;
  };
  const std::vector<Job> components = slurm.components(here.id);
  if (!is_this_try(components.front())) return;
  // Slurm drains a node whose step is still there a minute after the job was cancelled.
  auto asked_at = Clock::now();
  const auto give_up_if_gone = [&] {
    bool gone = false;
    or_log([&] { gone = !is_this_try(slurm.job(here.id)); });
    asked_at = Clock::now();
    if (gone) throw JobGone();
  };
  const auto tick = [&] {
    if (Clock::now() - asked_at > 5s) give_up_if_gone();
  };
  try {
    const StageArguments arguments{here.id, here.request};
    Postmortem postmortem(slurm, context_of(config, components.front(), arguments), status, tick);
    postmortem.end_leftovers();
    for (const Job& component : components) postmortem.examine(context_of(config, component, arguments));
    postmortem.conclude(follow);
  } catch (const JobGone&) {
    syslog(LOG_INFO, "job %u was ended before the cause of its failure was found", here.id);
  }
}

void examine_after_command(slurm::Scheduler& slurm, const Config& config, const store::RunningJob& here, Job job,
                           int status) {
  const JobContext context{config, std::move(job), here.plan(config)};
  Postmortem postmortem(slurm, context, status, [] {});
  postmortem.examine(context);
  postmortem.conclude([](const Restart&) {});
}

}  // namespace sanity::engine
