#include "engine/team/coordinator.hpp"

#include <syslog.h>

#include <algorithm>
#include <random>
#include <thread>

#include <fmt/format.h>

#include "base/process.hpp"
#include "core/protocol/frames.hpp"
#include "engine/node/runner.hpp"

namespace sanity::engine {
namespace {

// For the agents to end their workers and answer.
constexpr auto grace_after_deadline = 3s;

// srun is tried twice: many sites' Slurm has no PMIx, and MUNGE or the controller may be away for a moment.
std::deque<slurm::Placement> ways_to_start(const slurm::Scheduler& slurm, const Job& job, Stage stage,
                                           bool use_daemons) {
  using enum slurm::Placement;
  if (stage == Stage::gate) return {in_job, in_job};
  if (stage == Stage::postmortem && job.nodes.size() == 1 && job.id == job.leader) return {here};
  if (use_daemons && slurm.has_daemon()) return {by_daemons, outside_job, outside_job};
  // An administrator's host has none, though the nodes may.
  if (use_daemons && job.id == 0) return {outside_job, outside_job, by_daemons};
  return {outside_job, outside_job};
}

std::string new_token() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
}

}  // namespace

Coordinator::Coordinator(std::unique_ptr<slurm::Step> step, Names nodes, CoordinatorOptions options)
    : step_(std::move(step)), nodes_(std::move(nodes)), options_(std::move(options)) {}

Coordinator::Coordinator(slurm::Scheduler& slurm, const Config& config, const Job& job, Stage stage, WaitLimit limit,
                         bool use_daemons)
    : Coordinator(nullptr, job.nodes, {config.limits.collective_hang_timeout, std::move(limit)}) {
  const Arguments agent{own_program("stage"), "agent", std::string(name_of(stage)), std::to_string(job.id),
                        std::to_string(job.restart)};
  mpi_ = stage == Stage::gate && job.nodes.size() > 1 && config.mpi_plugin != "none" && fs::exists(mpi_bridge());
  ways_ = ways_to_start(slurm, job, stage, use_daemons);
  step_ = slurm.start_step(job, ways_.front(), mpi_ ? config.mpi_plugin : "none", agent);
  start_again_ = [&slurm, job, agent](slurm::Placement placement) {
    if (placement != slurm::Placement::by_daemons) slurm.await_controller();
    return slurm.start_step(job, placement, "none", agent);
  };
}

Coordinator::~Coordinator() {
  if (step_) step_->end(options_.first_answers_within ? has_started() : lost_.empty());
}

void Coordinator::hear(const std::string& line, Replies& replies) {
  const auto frame = parse_frame(line);
  if (!frame) {
    options_.on_chatter(line);
    const bool is_note =
        (line.starts_with("srun: ") || line.starts_with("salloc: ")) && line.find("error") == std::string::npos;
    if (complaint_.empty() && !is_note) complaint_ = printable(trim(line), 300);
    return;
  }
  first_heard_ = first_heard_.value_or(clock_.now());
  const auto waiting = awaited_.find(frame->node);
  if (waiting == awaited_.end()) return;
  waiting->second.heard = clock_.now();
  try {
    if (frame->mark == frame_is_live) options_.on_live(frame->node, frame->text);
    if (frame->mark != frame_is_live) waiting->second.frames += frame->text;
    if (frame->mark != frame_ends) return;
    auto reply = parse_json<Reply>(std::exchange(waiting->second.frames, ""));
    if (reply.serial != serial_) return;
    options_.on_reply(replies[frame->node] = std::move(reply));
  } catch (const std::exception& error) {
    complaint_ = printable(error.what(), 200);
    options_.on_silent(frame->node);
  }
  awaited_.erase(waiting);
}

void Coordinator::give_up_on_silent() {
  const auto now = clock_.now();
  Clock::duration from{};
  if (const auto more = options_.first_answers_within; more && serial_ == 1) from = first_heard_.value_or(now) + *more;
  // Only the launcher can tell that an agent has gone with its daemon, and it must be the first to.
  const auto patience = uses_daemons() ? std::max(options_.patience, 2 * time_to_miss_daemon) : options_.patience;
  std::erase_if(awaited_, [&](const auto& entry) {
    const bool silent = now - std::max(entry.second.heard, from) > patience;
    if (silent) options_.on_silent(entry.first);
    return silent;
  });
}

Replies Coordinator::gather(const Command& command) {
  Replies replies;
  step_->say(dump(command));
  for (const std::string& node : nodes_) {
    if (!is_lost(node)) awaited_[node] = {clock_.now()};
  }
  const auto due = std::max(options_.limit.deadline, options_.limit.now());
  auto last_look = clock_.now();
  while (!awaited_.empty() && !step_->ended() && options_.limit.now() - grace_after_deadline < due) {
    for (const std::string& line : step_->listen()) hear(line, replies);
    options_.limit.tick();
    if (clock_.now() - last_look < 200ms) continue;
    give_up_on_silent();
    last_look = clock_.now();
  }
  awaited_.clear();
  return replies;
}

Replies Coordinator::ask(Command command) {
  command.serial = ++serial_;
  command.seed = seed_;
  const WaitLimit& limit = options_.limit;
  const bool measures = !command.checks.empty();
  if (limit.deadline != Clock::time_point::max())
    command.seconds = std::max(0.001, std::chrono::duration<double>(limit.deadline - limit.now()).count());
  const bool too_late = measures && limit.has_passed();
  Replies replies = too_late ? Replies() : gather(command);
  while (serial_ == 1 && !has_started() && has_ended() && ways_.size() > 1) {
    ways_.pop_front();
    step_ = start_again_(ways_.front());
    mpi_ = false;
    // A site that has no daemons had better hear what srun said.
    if (!uses_daemons()) complaint_.clear();
    replies = gather(command);
  }
  out_of_time_ = out_of_time_ || (measures && limit.has_passed());

  const std::string why = out_of_time_ ? "it did not finish in the time allowed"
                                       : "the node did not answer" + (complaint_.empty() ? "" : ": " + complaint_);
  for (const std::string& node : nodes_) {
    if (replies.contains(node)) continue;
    if (!too_late) lost_.insert(node);
    replies[node].measurements = unmeasured(command.checks, node, why);
  }
  return replies;
}

std::unique_ptr<Coordinator> with_roots_agents(slurm::Scheduler& slurm, const Config& config, const Job& job,
                                               Stage stage, const WaitLimit& limit,
                                               const std::function<void(Coordinator&)>& work) {
  auto coordinator = std::make_unique<Coordinator>(slurm, config, job, stage, limit);
  work(*coordinator);
  if (!coordinator->uses_daemons() || !coordinator->has_started() || !coordinator->has_ended()) return coordinator;
  // An agent that ends in the middle of a collective makes its partners look bad.
  syslog(LOG_NOTICE, "a daemon went away, so the checks start again through srun");
  coordinator.reset();
  // For the agents that are left to let go of their devices.
  std::this_thread::sleep_for(1s);
  coordinator = std::make_unique<Coordinator>(slurm, config, job, stage, limit, false);
  work(*coordinator);
  return coordinator;
}

Measurements measurements_in(const Replies& replies) {
  Measurements all;
  for (const auto& [node, reply] : replies) all.insert(all.end(), reply.measurements.begin(), reply.measurements.end());
  return all;
}

Names nodes_with(PrologState state, const Replies& replies) {
  Names nodes;
  for (const auto& [node, reply] : replies) {
    if (reply.prolog == state) nodes.push_back(node);
  }
  return nodes;
}

RunTeams teams_over_tcp(Coordinator& coordinator, const std::vector<std::string>& checks, const Settings& settings) {
  const Replies greetings = coordinator.ask({.task = Task::greet, .checks = checks});
  return [&coordinator, checks, settings, greetings](const std::vector<Names>& teams) {
    Command command{.task = Task::collect, .checks = checks, .settings = settings};
    Measurements views;
    std::set<std::string> playing;
    for (const Names& members : teams) {
      Team team{.size = static_cast<int>(members.size()), .rendezvous = {.token = new_token()}, .members = members};
      // A node by itself needs no address.
      for (const std::string& node : members.size() > 1 ? members : Names()) {
        const Reply& greeting = greetings.at(node);
        team.rendezvous.endpoints.push_back(greeting.endpoint);
        views.insert(views.end(), greeting.measurements.begin(), greeting.measurements.end());
      }
      if (std::ranges::count(team.rendezvous.endpoints, "") > 0) continue;
      playing.insert(members.begin(), members.end());
      command.teams.push_back(std::move(team));
    }
    std::ranges::copy_if(measurements_in(coordinator.ask(command)), std::back_inserter(views),
                         [&](const Measurement& view) { return playing.contains(view.node); });
    return views;
  };
}

}  // namespace sanity::engine
