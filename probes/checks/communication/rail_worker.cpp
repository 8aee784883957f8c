#include "probes/checks/communication/rail_worker.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <system_error>
#include <thread>

#include <fmt/core.h>

namespace sanity::probes {
namespace {

using namespace std::chrono_literals;

// Above the descriptors that a worker is given, so that handing one over cannot clobber another.
Socket copy_above(const Socket& low) {
  return Socket(fcntl(low.fd(), F_DUPFD_CLOEXEC, worker_listener_fd + 1));
}

pid_t spawn_self(const Socket& channel, const Socket& listener, std::map<std::string, std::string> environment) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string setting = *entry;
    const auto equals = setting.find('=');
    environment.emplace(setting.substr(0, equals), setting.substr(equals + 1));
  }
  std::vector<std::string> settings;
  settings.reserve(environment.size());
  for (const auto& [name, value] : environment) settings.push_back(fmt::format("{}={}", name, value));
  std::vector<char*> variables(settings.size() + 1);
  for (std::size_t index = 0; index < settings.size(); ++index) variables[index] = settings[index].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, channel.fd(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, channel.fd(), worker_event_fd);
  posix_spawn_file_actions_adddup2(&actions, listener.fd(), worker_listener_fd);
  const std::array<char*, 2> arguments{program_invocation_name, nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start the rail's worker");
  return pid;
}

}  // namespace

RailWorker::RailWorker(const WorkOrder& order, const Socket& listener, std::map<std::string, std::string> environment)
    : patience_(order.hang_seconds) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "socketpair");
  }
  events_ = Socket(ends[0]);
  pid_ = spawn_self(copy_above(Socket(ends[1])), copy_above(listener), std::move(environment));
  const std::string line = encode(order) + '\n';
  ::send(events_.fd(), line.data(), line.size(), MSG_NOSIGNAL);
}

RailWorker::~RailWorker() {
  kill(pid_, SIGKILL);
  // One that is stuck in a driver may never end.
  const auto enough = std::chrono::steady_clock::now() + 2s;
  while (waitpid(pid_, nullptr, WNOHANG) == 0 && std::chrono::steady_clock::now() < enough)
    std::this_thread::sleep_for(1ms);
}

void RailWorker::note(const WorkerEvent& event) {
  silence_ = {};
  if (const auto* progress = std::get_if<Progress>(&event)) last_ = *progress;
  if (const auto* measurement = std::get_if<Measurement>(&event)) result_ = *measurement;
}

void RailWorker::listen(std::chrono::milliseconds moment) {
  if (result_) return;
  // Counted in moments, so that a suspended job is not taken for a hang.
  silence_ += moment;
  const auto end = std::chrono::steady_clock::now() + moment;
  while (!result_) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - std::chrono::steady_clock::now());
    pollfd watched{events_.fd(), POLLIN, 0};
    if (left <= 0ms || poll(&watched, 1, static_cast<int>(left.count())) <= 0) break;
    std::array<char, 4096> bytes{};
    const ssize_t count = read(events_.fd(), bytes.data(), bytes.size());
    if (count <= 0) {
      result_ = {.outcome = Outcome::checker_error, .detail = "its worker ended in " + last_.phase};
      return;
    }
    unread_.append(bytes.data(), count);
    for (std::size_t newline = 0; (newline = unread_.find('\n')) != std::string::npos; unread_.erase(0, newline + 1)) {
      note(decode_worker_event(std::string_view(unread_).substr(0, newline)));
    }
  }
  if (result_ || patience_ == 0s || silence_ < patience_) return;
  result_ = last_.on_device
                ? Measurement{.outcome = Outcome::hung,
                              .detail = fmt::format("in {} for {} s", last_.phase, patience_.count())}
                : Measurement{.outcome = Outcome::checker_error, .detail = "its worker stalled in " + last_.phase};
}

}  // namespace sanity::probes
