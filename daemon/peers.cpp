// The part of sanity-checkd that other nodes reach: it answers pings, pings its jobs' next nodes, and starts root's
// agents. It is a process of its own, so that nothing from the network can keep the daemon from watching the hardware.
#include <sys/resource.h>
#include <syslog.h>

#include <csignal>
#include <cstdio>

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/system_files.hpp"
#include "daemon/heartbeat.hpp"
#include "daemon/job_list.hpp"
#include "daemon/link/caller.hpp"
#include "daemon/link/listener.hpp"
#include "daemon/service.hpp"
#include "daemon/task.hpp"
#include "slurm/node_addresses.hpp"

namespace sanity::daemon {
namespace {

constexpr std::size_t most_tasks = 128;

// What has been, and is still to be, asked of `stage` about one silent node of one job.
struct Inquiry {
  std::unique_ptr<Process> stage;
  std::optional<Alarm> next;
  bool may_be_drained = false;
};

// IPv6 only where the node's own address is one, since a kernel may have none.
std::string own_endpoint(const slurm::NodeAddresses& addresses, const std::string& node, int port) {
  return fmt::format("{}:{}", slurm::endpoint_of(addresses, node, port).starts_with('[') ? "[::]" : "*", port);
}

class Peers {
 public:
  Peers(Config config, std::string node)
      : config_(std::move(config)),
        node_(std::move(node)),
        listener_(*credentials_, {own_endpoint(addresses_, node_, config_.daemon.port),
                                  [this](const std::string& asked) { return asked == node_; }}) {}

  [[noreturn]] void run() {
    for (auto round_at = Clock::now();;) {
      if (Clock::now() >= round_at) {
        round_at = Clock::now() + ping_interval;
        begin_round();
      }
      await_anything(round_at);
      for (const Received& received : listener_.receive()) serve(received);
      for (const Answer& answer : caller_.receive()) hear(answer);
      std::erase_if(tasks_, [&](const auto& entry) { return !relay(entry.first, *entry.second); });
    }
  }

 private:
  void await_anything(Clock::time_point until) {
    auto inputs = listener_.inputs();
    inputs.push_back(caller_.input());
    auto wait = std::max(0ms, std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()));
    for (const auto& [connection, task] : tasks_) {
      inputs.push_back({nullptr, task->output_fd(), ZMQ_POLLIN, 0});
      if (task->has_unsent_input()) wait = std::min(wait, 5ms);
    }
    zmq_poll(inputs.data(), static_cast<int>(inputs.size()), wait.count());
  }

  void serve(const Received& received) {
    const auto task = tasks_.find(received.connection);
    const bool runs = task != tasks_.end();
    const Packet& packet = received.packet;
    if (packet.kind == PacketKind::ping) listener_.send(received.connection, {PacketKind::pong, pong_});
    if (packet.kind == PacketKind::start && !runs) start(received.connection, packet.text);
    if (packet.kind == PacketKind::end_of_input && runs) task->second->end_input();
    if (packet.kind == PacketKind::input && runs && !task->second->write(packet.text)) {
      tasks_.erase(task);
      listener_.send(received.connection, {PacketKind::ended});
    }
  }

  void start(const std::string& connection, const std::string& text) {
    try {
      const Arguments command = parse_task(text);
      // Watched jobs must leave room for root's tests.
      if (tasks_.size() >= (command.front() == ranks_program ? most_tasks / 2 : most_tasks))
        throw std::runtime_error("too many tasks are running.");
      tasks_.emplace(connection, std::make_unique<Task>(on_node(node_, command, Lifetime::ours)));
    } catch (const std::runtime_error& error) {
      listener_.send(connection, {PacketKind::output, fmt::format("sanity-checkd on {}: {}\n", node_, error.what())});
      listener_.send(connection, {PacketKind::ended});
    }
  }

  // False when the task is over, or its caller has gone.
  bool relay(const std::string& connection, Task& task) {
    if (const std::string text = task.exchange(); !text.empty()) listener_.send(connection, {PacketKind::output, text});
    if (task.has_ended()) listener_.send(connection, {PacketKind::ended});
    return !task.has_ended() && listener_.knows(connection);
  }

  void hear(const Answer& answer) {
    if (answer.packet.kind == PacketKind::welcome) caller_.send(answer.node, {PacketKind::ping});
    if (answer.packet.kind == PacketKind::pong)
      heartbeat_.hear(answer.node, decode_pong(answer.packet.text), clock_.now());
  }

  void follow_jobs() {
    std::map<std::uint32_t, Names> shared;
    Pong pong{boot_id(config_.sysroot)};
    for (const store::RunningJob& job : jobs_.jobs()) {
      Names nodes;
      or_log([&] { nodes = job.nodes(); });
      if (nodes.size() < 2) continue;
      shared[job.id] = std::move(nodes);
      pong.jobs.insert(job.id);
    }
    heartbeat_.set_jobs(shared);
    pong_ = encode(pong);
  }

  void begin_round() {
    if (jobs_.refresh()) follow_jobs();
    const Round round = heartbeat_.next_round(clock_.now());
    std::erase_if(dialled_at_, [&](const auto& entry) {
      if (!round.to_ping.contains(entry.first)) caller_.hang_up(entry.first);
      return !round.to_ping.contains(entry.first);
    });
    for (const std::string& node : round.to_ping) ping(node);
    for (const Alarm& alarm : round.alarms) inquiries_[{alarm.job, alarm.node}].next = alarm;
    for (auto inquiry = inquiries_.begin(); inquiry != inquiries_.end();)
      inquiry = advance(inquiry->first.first, inquiry->second) ? std::next(inquiry) : inquiries_.erase(inquiry);
  }

  void ping(const std::string& node) {
    const bool silent = heartbeat_.is_silent(node, clock_.now());
    // A daemon that has restarted knows nothing of the old connection.
    if (caller_.send(node, {PacketKind::ping}) && !silent) return;
    const auto [dialled, first] = dialled_at_.try_emplace(node);
    if (!first && clock_.now() - dialled->second < (silent ? longest_silence : ping_interval) + 500ms) return;
    dialled->second = clock_.now();
    try {
      if (first && !addresses_.contains(node) && rereads_.allows(Clock::now()))
        addresses_ = slurm::read_node_addresses();
      caller_.dial(node, slurm::endpoint_of(addresses_, node, config_.daemon.port));
    } catch (const std::exception& error) {
      if (complaints_.allows(Clock::now())) syslog(LOG_ERR, "cannot call %s: %s", node.c_str(), error.what());
    }
  }

  // False when nothing is left of it.
  bool advance(std::uint32_t job, Inquiry& inquiry) {
    if (inquiry.stage) {
      const auto status = inquiry.stage->wait_for(0ms);
      if (!status) return true;
      inquiry.may_be_drained = inquiry.may_be_drained || *status != 0;
      inquiry.stage.reset();
    }
    if (const auto alarm = std::exchange(inquiry.next, {});
        alarm && (!alarm->answers_again || inquiry.may_be_drained)) {
      if (alarm->answers_again) inquiry.may_be_drained = false;
      or_log([&] {
        inquiry.stage =
            start_stage(node_, {alarm->answers_again ? "answers" : "silent", std::to_string(job), alarm->node});
      });
    }
    return inquiry.stage ||
           (inquiry.may_be_drained && std::ranges::count(jobs_.jobs(), job, &store::RunningJob::id) > 0);
  }

  Config config_;
  std::string node_;
  slurm::NodeAddresses addresses_ = slurm::read_node_addresses();
  std::unique_ptr<Credentials> credentials_ = site_credentials(config_);
  Listener listener_;
  Caller caller_{*credentials_};
  JobList jobs_{config_};
  Heartbeat heartbeat_{node_};
  WakefulClock clock_{ping_interval};
  std::string pong_;
  std::map<std::string, Clock::duration> dialled_at_;
  std::map<std::string, std::unique_ptr<Task>> tasks_;  // by connection
  std::map<std::pair<std::uint32_t, std::string>, Inquiry> inquiries_;
  RateLimit rereads_{1, 10min};
  RateLimit complaints_{5, 1min};
};

}  // namespace
}  // namespace sanity::daemon

int main() {
  using namespace sanity;
  sanity::daemon::open_log();
  std::signal(SIGPIPE, SIG_IGN);
  try {
    // Anyone can open connections, and each takes memory until its handshake has timed out. Agents raise this again.
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = std::min<rlim_t>(files.rlim_max, 1024);
    setrlimit(RLIMIT_NOFILE, &files);
    sanity::daemon::Peers(load_site_config(), variable("SLURMD_NODENAME")).run();
  } catch (const std::exception& error) {
    syslog(LOG_ERR, "other nodes cannot reach this daemon: %s", error.what());
    return 2;
  }
}
