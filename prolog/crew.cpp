#include "prolog/crew.hpp"

#include <csignal>

#include <fmt/format.h>

#include "prolog/bench.hpp"
#include "prolog/pieces.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;

Launch agents(const Config& config, const Job& job, Stage stage) {
  std::vector<std::string> arguments = {fmt::format("--nodes={}", job.nodes.size()),
                                        fmt::format("--ntasks={}", job.nodes.size()),
                                        "--input=all",
                                        "--kill-on-bad-exit=0",
                                        "--wait=0",
                                        "--quiet",
                                        "--disable-status"};
  if (stage == Stage::gate) {
    std::ranges::move(Slurm::inside(job), std::back_inserter(arguments));
    arguments.insert(arguments.end(),
                     {"--ntasks-per-node=1", "--mpi=" + (job.nodes.size() > 1 ? config.mpi_plugin : "none")});
    // Otherwise a node's one task would get one task's share of them.
    if (job.gpus_by_task > 0) arguments.push_back(fmt::format("--gpus={}", job.gpus_by_task));
  } else {
    arguments.insert(arguments.end(), {"--no-allocate", "--nodelist=" + job.hostlist, "--mpi=none"});
  }
  arguments.insert(arguments.end(), {own_program("stage"), "agent", std::string(name_of(stage)), std::to_string(job.id),
                                     std::to_string(job.restart)});
  return Slurm(config).srun(std::move(arguments));
}

}  // namespace

Crew::Crew(const Config& config, const Job& job, Stage stage, Watch watch)
    : nodes_(job.nodes),
      patience_(config.limits.collective_hang_timeout),
      watch_(std::move(watch)),
      srun_(agents(config, job, stage)) {}

Crew::~Crew() {
  srun_.hang_up();
  Process& srun = srun_.launcher();
  if (lost_.empty() && srun.wait_for(3s)) return;
  // Killed outright, srun would leave the step behind. It sends the first of these straight to the nodes, and the
  // second through the controller, which does not know root's launch.
  srun.signal(SIGINT);
  if (srun.wait_for(1s)) return;
  srun.signal(SIGTERM);
  srun.wait_for(3s);
}

void Crew::hear(const std::string& line, Replies& replies) {
  const auto piece = parse_piece(line);
  if (!piece) {
    const bool chatter = line.starts_with("srun: ") && line.find("error") == std::string::npos;
    if (complaint_.empty() && !chatter) complaint_ = printable(trim(line), 200);
    return;
  }
  const std::string& node = piece->node;
  const auto waiting = awaited_.find(node);
  if (waiting == awaited_.end()) return;
  waiting->second = clock_.now();
  pieces_[node] += piece->text;
  if (piece->mark != piece_ends) return;
  try {
    Reply reply = decode_reply(std::exchange(pieces_[node], ""));
    if (reply.serial != serial_) return;
    replies[node] = std::move(reply);
  } catch (const std::exception& error) {
    complaint_ = printable(error.what(), 200);
  }
  awaited_.erase(waiting);
}

Replies Crew::ask(Command command) {
  command.serial = ++serial_;
  srun_.say(command);
  for (const std::string& node : nodes_) {
    if (!lost_.contains(node)) awaited_[node] = clock_.now();
  }

  Replies replies;
  auto last_sweep = clock_.now();
  while (!awaited_.empty() && !srun_.ended()) {
    watch_.tick();
    if (Clock::now() >= watch_.deadline) throw OutOfTime();
    for (const std::string& line : srun_.listen()) hear(line, replies);
    if (const auto now = clock_.now(); now - last_sweep > 200ms) {
      std::erase_if(awaited_, [&](const auto& entry) { return now - entry.second > patience_; });
      last_sweep = now;
    }
  }

  awaited_.clear();
  const std::string why = "the node did not answer" + (complaint_.empty() ? "" : ": " + complaint_);
  for (const std::string& node : nodes_) {
    if (replies.contains(node)) continue;
    lost_.insert(node);
    replies[node].measurements = unmeasured(command.checks, node, why);
  }
  return replies;
}

Measurements measurements_in(const Replies& replies) {
  Measurements all;
  for (const auto& [node, reply] : replies) all.insert(all.end(), reply.measurements.begin(), reply.measurements.end());
  return all;
}

}  // namespace sanity
