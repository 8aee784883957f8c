#include "tests/support/worker_process.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <unistd.h>
#include <csignal>
#include "base/spawn.hpp"

namespace sanity {
std::filesystem::path worker_path(const std::string& program) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../../.." / SANITY_LIBEXEC / program;
}

WorkerProcess::WorkerProcess(const std::string& program, const WorkOrder& order, int listener,
                             const std::vector<std::string>& environment) {
  const Pipe input;
  Pipe output;
  write_all(input.write_end.get(), encode(order) + '\n');
  Launch launch{.arguments = {worker_path(program)},
                .descriptors = {{STDIN_FILENO, input.read_end.get()},
                                {STDERR_FILENO, STDERR_FILENO},
                                {worker_event_fd, output.write_end.get()},
                                {worker_listener_fd, listener}},
                .lifetime = Lifetime::independent,
                .without_fork = true};
  for (const std::string& setting : environment)
    launch.environment.emplace(setting.substr(0, setting.find('=')), setting.substr(setting.find('=') + 1));
  pid_ = spawn(launch).pid;
  events_ = LineReader(std::move(output.read_end));
}

WorkerProcess::~WorkerProcess() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<WorkerEvent> WorkerProcess::next() {
  const auto line = events_.next();
  if (!line) return std::nullopt;
  WorkerEvent event = decode_worker_event(*line);
  if (const auto* found = std::get_if<DevicesFound>(&event)) devices = found->devices;
  if (const auto* step = std::get_if<Progress>(&event)) progress.push_back(*step);
  return event;
}

Measurement WorkerProcess::measurement() {
  while (const auto event = next()) {
    if (const auto* found = std::get_if<Measurement>(&*event)) return *found;
  }
  throw std::runtime_error("the worker ended without a measurement");
}

Progress WorkerProcess::progress_in(std::string_view phase) {
  while (next()) {
    if (!progress.empty() && progress.back().phase == phase) return progress.back();
  }
  throw std::runtime_error("the worker never reached " + std::string(phase));
}

LoopbackTeam::LoopbackTeam(int size) {
  for (int rank = 0; rank < size; ++rank) {
    const int fd = listeners.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof address;
    checked(bind(fd, generic, length) == 0 && listen(fd, 16) == 0 && getsockname(fd, generic, &length) == 0 ? 0 : -1,
            "listen");
    rendezvous.endpoints.push_back("127.0.0.1:" + std::to_string(ntohs(address.sin_port)));
  }
}

Team LoopbackTeam::member(int rank) const {
  return {.size = static_cast<int>(listeners.size()), .rank = rank, .rendezvous = rendezvous};
}

}  // namespace sanity
