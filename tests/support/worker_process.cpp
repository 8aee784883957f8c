#include "tests/support/worker_process.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <system_error>

namespace sanity {
namespace {

void require_call(bool done, const char* what) {
  if (!done) throw std::system_error(errno, std::generic_category(), what);
}

// Above the descriptors that a worker is given, so that handing one over cannot clobber another.
probes::Socket raised(int fd) {
  const probes::Socket low(fd);
  return probes::Socket(fcntl(low.fd(), F_DUPFD_CLOEXEC, 10));
}

std::array<probes::Socket, 2> make_pipe() {
  std::array<int, 2> ends{};
  require_call(pipe2(ends.data(), O_CLOEXEC) == 0, "pipe");
  return {raised(ends[0]), raised(ends[1])};
}

}  // namespace

std::filesystem::path worker_path(const std::string& program) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../../.." / SANITY_LIBEXEC / program;
}

WorkerProcess::WorkerProcess(const std::string& program, const WorkOrder& order, int listener,
                             std::vector<std::string> environment) {
  const auto input = make_pipe();
  const auto output = make_pipe();
  const std::string line = encode(order) + '\n';
  require_call(write(input[1].fd(), line.data(), line.size()) == std::ssize(line), "write");

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input[0].fd(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1].fd(), worker_event_fd);
  if (listener >= 0) posix_spawn_file_actions_adddup2(&actions, listener, worker_listener_fd);
  std::string path = worker_path(program);
  const std::array<char*, 2> arguments{path.data(), nullptr};
  std::vector<char*> variables(environment.size() + 1);
  for (std::size_t index = 0; index < environment.size(); ++index) variables[index] = environment[index].data();
  errno = posix_spawn(&pid_, path.c_str(), &actions, nullptr, arguments.data(), variables.data());
  require_call(errno == 0, path.c_str());
  posix_spawn_file_actions_destroy(&actions);
  events_.reset(fdopen(fcntl(output[0].fd(), F_DUPFD_CLOEXEC, 10), "r"));
}

WorkerProcess::~WorkerProcess() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<WorkerEvent> WorkerProcess::next() {
  std::array<char, 8192> line{};
  if (fgets(line.data(), line.size(), events_.get()) == nullptr) return std::nullopt;
  WorkerEvent event = decode_worker_event(line.data());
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
    const int fd = listeners.emplace_back(raised(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))).fd();
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof address;
    require_call(bind(fd, generic, length) == 0 && listen(fd, 16) == 0 && getsockname(fd, generic, &length) == 0,
                 "listen");
    rendezvous.endpoints.push_back("127.0.0.1:" + std::to_string(ntohs(address.sin_port)));
  }
}

Team LoopbackTeam::member(int rank) const {
  return {.size = static_cast<int>(listeners.size()), .rank = rank, .rendezvous = rendezvous};
}

}  // namespace sanity
