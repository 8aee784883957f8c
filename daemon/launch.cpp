// `launch HOSTLIST PROGRAM ARGUMENT...` stands in for root's srun: each node's daemon starts the task, the
// coordinator's commands go to them, and their lines come back. It starts none unless all daemons answer, and ends if
// one goes away. `launch HOSTLIST` only finds out whether they answer.
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "core/config/hostlist.hpp"
#include "core/protocol/messages.hpp"
#include "daemon/link/caller.hpp"
#include "daemon/service.hpp"
#include "slurm/node_addresses.hpp"

namespace sanity::daemon {
namespace {

constexpr auto time_between_pings = 2s;
constexpr std::size_t max_line_bytes = 1 << 20;

volatile std::sig_atomic_t told_to_stop = 0;

class Launcher {
 public:
  Launcher(Credentials& credentials, const Names& nodes) : caller_(credentials) {
    for (const std::string& node : nodes) tasks_[node];
  }

  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;

  // The agents end with their input, and a daemon ends those of a caller that has fallen silent.
  ~Launcher() {
    for (const auto& [node, task] : tasks_) caller_.send(node, {PacketKind::end_of_input});
    caller_.linger(500ms);
  }

  void connect(int port) {
    const slurm::NodeAddresses addresses = slurm::read_node_addresses();
    std::set<std::string> awaited;
    const auto listen = [&] {
      const auto answers = caller_.receive();
      for (const Answer& answer : answers) awaited.erase(answer.node);
      return !answers.empty();
    };
    for (const auto& [node, task] : tasks_) {
      caller_.dial(node, slurm::endpoint_of(addresses, node, port));
      awaited.insert(node);
      keep_in_touch(false);
      listen();
    }
    // Long enough for one lost packet.
    for (auto heard = Clock::now(); !awaited.empty() && Clock::now() - heard < 2s && !told_to_stop;
         keep_in_touch(false)) {
      await({});
      if (listen()) heard = Clock::now();
    }
    if (!awaited.empty())
      throw std::runtime_error(
          fmt::format("sanity-checkd does not answer on {}", compress_hostlist({awaited.begin(), awaited.end()})));
  }

  void run(const std::string& task) {
    for (auto& [node, state] : tasks_) {
      state.heard = clock_.now();
      send(node, {PacketKind::start, task});
    }
    LineReader commands(Descriptor(STDIN_FILENO), 1 << 26);
    while (!tasks_.empty() && !told_to_stop) {
      await(commands.fd());
      if (!commands.ended()) {
        for (const std::string& line : commands.take()) hand_out(parse_json<Command>(line));
        for (auto each = tasks_.begin(); commands.ended() && each != tasks_.end(); ++each)
          send(each->first, {PacketKind::end_of_input});
      }
      for (const Answer& answer : caller_.receive()) hear(answer);
      keep_in_touch(true);
    }
  }

 private:
  struct RemoteTask {
    Clock::duration heard{};
    std::string unfinished_line;
  };

  void await(std::optional<int> input) {
    std::vector inputs = {caller_.input()};
    if (input >= 0) inputs.push_back({nullptr, *input, ZMQ_POLLIN, 0});
    zmq_poll(inputs.data(), static_cast<int>(inputs.size()), 200);
  }

  void send(const std::string& node, const Packet& packet) {
    if (!caller_.send(node, packet)) throw std::runtime_error("sanity-checkd has gone away on " + node);
  }

  // Each node gets its own team alone. All teams to all nodes would be gigabytes in a large job.
  void hand_out(Command command) {
    const std::vector<Team> teams = std::exchange(command.teams, {});
    std::map<std::string, const Team*> team_of;
    for (const Team& team : teams) {
      for (const std::string& member : team.members) team_of[member] = &team;
    }
    for (const auto& [node, task] : tasks_) {
      command.teams = team_of.contains(node) ? std::vector{*team_of[node]} : std::vector<Team>();
      const std::string line = dump(command) + "\n";
      for (std::size_t start = 0; start < line.size(); start += max_packet_text_bytes)
        send(node, {PacketKind::input, line.substr(start, max_packet_text_bytes)});
    }
  }

  void hear(const Answer& answer) {
    const auto task = tasks_.find(answer.node);
    if (task == tasks_.end()) return;
    task->second.heard = clock_.now();
    std::string& text = task->second.unfinished_line;
    if (answer.packet.kind == PacketKind::output) {
      text += answer.packet.text;
      const std::size_t whole = text.rfind('\n') + 1;
      if (!write_all(STDOUT_FILENO, std::string_view(text).substr(0, whole))) told_to_stop = 1;
      text.erase(0, text.size() > max_line_bytes ? text.size() : whole);
    }
    if (answer.packet.kind == PacketKind::ended) tasks_.erase(task);
  }

  void keep_in_touch(bool started) {
    const auto now = clock_.now();
    if (now - pinged_at_ < time_between_pings) return;
    pinged_at_ = now;
    for (const auto& [node, task] : tasks_) {
      if (started && now - task.heard > time_to_miss_daemon) caller_.hang_up(node);
      if (started || caller_.is_open(node)) send(node, {PacketKind::ping});
    }
  }

  Caller caller_;
  WakefulClock clock_;
  Clock::duration pinged_at_{};
  std::map<std::string, RemoteTask> tasks_;  // those that have not ended, by node
};

void launch(const Lines& arguments) {
  if (arguments.empty()) throw InputError("this program is started by others. The command for people is sanity-check.");
  allow_most_files();
  const Config config = load_site_config();
  const auto credentials = site_credentials(config);
  Launcher launcher(*credentials, expand_hostlist(arguments.front()));
  launcher.connect(config.daemon.port);
  if (arguments.size() > 1) launcher.run(join(Lines(arguments.begin() + 1, arguments.end()), " "));
}

}  // namespace
}  // namespace sanity::daemon

int main(int count, char** values) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) std::signal(number, [](int) { sanity::daemon::told_to_stop = 1; });
  try {
    sanity::daemon::launch({values + 1, values + count});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
