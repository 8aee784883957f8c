#include "prolog/crew.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>

#include "prolog/bench.hpp"
#include "prolog/pieces.hpp"

namespace sanity {
namespace {

using namespace std::chrono_literals;

Launch agents(const Config& config, const Job& job, Stage stage, const Pipe& input, const Pipe& output) {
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
  Launch launch = Slurm(config).srun(std::move(arguments));
  launch.descriptors = {{STDIN_FILENO, input.read_end.get()},
                        {STDOUT_FILENO, output.write_end.get()},
                        {STDERR_FILENO, output.write_end.get()}};
  return launch;
}

}  // namespace

Crew::Crew(const Config& config, const Job& job, Stage stage, Watch watch)
    : nodes_(job.nodes),
      patience_(config.limits.collective_hang_timeout),
      watch_(std::move(watch)),
      srun_(agents(config, job, stage, input_, output_)),
      lines_(std::move(output_.read_end)) {
  input_.read_end.close();
  output_.write_end.close();
  fcntl(input_.write_end.get(), F_SETFL, O_NONBLOCK);
}

Crew::~Crew() {
  input_.write_end.close();
  if (lost_.empty() && srun_.wait_for(3s)) return;
  // Killed outright, srun would leave the step behind. It sends the first of these straight to the nodes, and the
  // second through the controller, which does not know root's launch.
  srun_.signal(SIGINT);
  if (srun_.wait_for(1s)) return;
  srun_.signal(SIGTERM);
  srun_.wait_for(3s);
}

void Crew::send_some() {
  if (unsent_.empty()) return;
  const ssize_t written = write(input_.write_end.get(), unsent_.data(), unsent_.size());
  if (written > 0) unsent_.erase(0, written);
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
  unsent_ += encode(command) + "\n";
  for (const std::string& node : nodes_) {
    if (!lost_.contains(node)) awaited_[node] = clock_.now();
  }

  Replies replies;
  auto last_sweep = clock_.now();
  while (!awaited_.empty() && !lines_.ended()) {
    watch_.tick();
    if (Clock::now() >= watch_.deadline) throw OutOfTime();
    send_some();
    await_input({lines_.fd()}, unsent_.empty() ? 200ms : 2ms);
    for (const std::string& line : lines_.take()) hear(line, replies);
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
