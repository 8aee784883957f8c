#include "engine/team/coordinator.hpp"

#include <algorithm>
#include <csignal>
#include <random>

#include <fmt/format.h>

#include "core/protocol/frames.hpp"
#include "engine/node/runner.hpp"

namespace sanity::engine {
namespace {

using namespace std::chrono_literals;

// For the agents to end their workers and answer.
constexpr auto grace_after_deadline = 3s;

Arguments placement_of(const Config& config, const Job& job, Stage stage) {
  // Root's agents keep slurmd's limits, such as that on locked memory, and not those of an administrator's shell.
  Arguments arguments = {"--no-allocate", "--nodelist=" + job.hostlist, "--propagate=NONE"};
  if (stage == Stage::gate) {
    arguments = slurm::waiting_slurm(config).with_all_gpus(job);
    arguments.emplace_back("--ntasks-per-node=1");
  }
  arguments.insert(arguments.end(),
                   {fmt::format("--nodes={}", job.nodes.size()), fmt::format("--ntasks={}", job.nodes.size()),
                    "--input=all", "--kill-on-bad-exit=0", "--wait=0", "--quiet", "--disable-status"});
  return arguments;
}

std::string new_token() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
}

}  // namespace

Coordinator::Coordinator(const Config& config, const Job& job, Stage stage, WaitLimit limit)
    : config_(config),
      nodes_(job.nodes),
      placement_(placement_of(config, job, stage)),
      agent_{own_program("stage"), "agent", std::string(name_of(stage)), std::to_string(job.id),
             std::to_string(job.restart)},
      mpi_(stage == Stage::gate && job.nodes.size() > 1 ? config.mpi_plugin : "none"),
      limit_(std::move(limit)) {
  start();
}

void Coordinator::start() {
  Arguments arguments = placement_;
  arguments.push_back("--mpi=" + mpi_);
  arguments.insert(arguments.end(), agent_.begin(), agent_.end());
  complaint_.clear();
  srun_.emplace(slurm::Client(config_).srun(std::move(arguments)));
}

Coordinator::~Coordinator() {
  if (!srun_) return;
  srun_->hang_up();
  Process& srun = srun_->launcher();
  if (lost_.empty() && srun.wait_for(3s)) return;
  // Killed outright, srun would leave the step behind. It sends the first of these straight to the nodes, and the
  // second through the controller, which does not know root's launch.
  srun.signal(SIGINT);
  if (srun.wait_for(1s)) return;
  srun.signal(SIGTERM);
  srun.wait_for(3s);
}

void Coordinator::hear(const std::string& line, Replies& replies) {
  const auto frame = parse_frame(line);
  if (!frame) {
    const bool chatter = line.starts_with("srun: ") && line.find("error") == std::string::npos;
    if (complaint_.empty() && !chatter) complaint_ = printable(trim(line), 200);
    return;
  }
  started_ = true;
  const std::string& node = frame->node;
  const auto waiting = awaited_.find(node);
  if (waiting == awaited_.end()) return;
  waiting->second = clock_.now();
  frames_[node] += frame->text;
  if (frame->mark != frame_ends) return;
  try {
    Reply reply = decode_reply(std::exchange(frames_[node], ""));
    if (reply.serial != serial_) return;
    replies[node] = std::move(reply);
  } catch (const std::exception& error) {
    complaint_ = printable(error.what(), 200);
  }
  awaited_.erase(waiting);
}

Replies Coordinator::gather(const Command& command) {
  Replies replies;
  if (!srun_) return replies;
  srun_->say(command);
  for (const std::string& node : nodes_) {
    if (!lost_.contains(node)) awaited_[node] = clock_.now();
  }
  const auto due = std::max(limit_.deadline, Clock::now());
  auto last_sweep = clock_.now();
  while (!awaited_.empty() && !srun_->ended() && Clock::now() - grace_after_deadline < due) {
    limit_.tick();
    for (const std::string& line : srun_->listen()) hear(line, replies);
    if (const auto now = clock_.now(); now - last_sweep > 200ms) {
      std::erase_if(awaited_,
                    [&](const auto& entry) { return now - entry.second > config_.limits.collective_hang_timeout; });
      last_sweep = now;
    }
  }
  awaited_.clear();
  return replies;
}

Replies Coordinator::ask(Command command) {
  command.serial = ++serial_;
  const bool measures = !command.checks.empty();
  if (limit_.deadline != Clock::time_point::max()) command.seconds = std::max(0.001, -seconds_since(limit_.deadline));
  const bool too_late = measures && Clock::now() >= limit_.deadline;
  Replies replies = too_late ? Replies() : gather(command);
  if (serial_ == 1 && !started_ && srun_ && srun_->ended()) {
    // srun itself failed. Many sites' Slurm has no PMIx, and MUNGE or the controller may be away for a moment.
    slurm::waiting_slurm(config_).await_controller();
    mpi_ = "none";
    start();
    replies = gather(command);
  }
  out_of_time_ = out_of_time_ || (measures && Clock::now() >= limit_.deadline);

  const std::string why = out_of_time_ ? "it did not finish in the time allowed"
                                       : "the node did not answer" + (complaint_.empty() ? "" : ": " + complaint_);
  for (const std::string& node : nodes_) {
    if (replies.contains(node)) continue;
    if (!too_late) lost_.insert(node);
    replies[node].measurements = unmeasured(command.checks, node, why);
  }
  return replies;
}

std::string Coordinator::why_not_started() const {
  if (started_) return "";
  return complaint_.empty() ? "no node answered" : complaint_;
}

Measurements measurements_in(const Replies& replies) {
  Measurements all;
  for (const auto& [node, reply] : replies) all.insert(all.end(), reply.measurements.begin(), reply.measurements.end());
  return all;
}

RunTeams teams_over_tcp(Coordinator& coordinator, const std::vector<std::string>& checks, const Settings& settings) {
  const Replies greetings = coordinator.ask({.task = Task::greet, .checks = checks});
  return [&coordinator, checks, settings, greetings](const std::vector<Names>& teams) {
    Command command{.task = Task::collect, .checks = checks, .settings = settings};
    Measurements views;
    std::set<std::string> playing;
    for (const Names& members : teams) {
      Team team{.size = static_cast<int>(members.size()), .rendezvous = {.token = new_token()}, .members = members};
      for (const std::string& node : members) {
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
