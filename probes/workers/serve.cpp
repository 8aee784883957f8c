#include "probes/workers/serve.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <mutex>

#include <fmt/format.h>

#include "probes/workers/probe.hpp"

namespace sanity::probes {
namespace {

[[noreturn]] void refuse(std::string_view why) {
  std::cerr << "sanity-check worker: " << why << "; this program is started by sanity-check\n";
  std::_Exit(2);
}

WorkOrder read_order() {
  // A library's child process must not hold the stream open after we have closed it.
  if (fcntl(worker_event_fd, F_SETFD, FD_CLOEXEC) != 0) refuse("descriptor 3 is not open");
  std::string line;
  std::getline(std::cin, line);
  try {
    return decode_work_order(line);
  } catch (const std::exception& error) {
    refuse(fmt::format("no work order on standard input ({})", error.what()));
  }
}

// RDMA locks memory, and NCCL opens descriptors for each peer. Slurm hands a job the limits of the login node's shell.
void raise_limits() {
  for (const auto resource : {RLIMIT_MEMLOCK, RLIMIT_NOFILE}) {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(resource, &limit) == 0 || getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

}  // namespace

void send(const WorkerEvent& event) {
  static std::mutex one_line_at_a_time;
  const std::string line = encode(event) + '\n';
  const std::scoped_lock lock(one_line_at_a_time);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(worker_event_fd, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) std::_Exit(1);
    if (written > 0) rest.remove_prefix(written);
  }
}

void serve(const std::function<void(const WorkOrder&)>& work) {
  raise_limits();
  const WorkOrder order = read_order();
  try {
    work(order);
  } catch (const std::exception&) {
    report_no_device(order);
  }
  // The driver takes a while to release a context. Closing first lets the supervisor go on meanwhile.
  close(worker_event_fd);
  std::_Exit(0);
}

void serve(DeviceKind kind, const std::function<void(const WorkOrder&)>& work) {
  serve([&](const WorkOrder& order) {
    if (order.selection.kind != kind) {
      throw std::runtime_error(
          fmt::format("the {} worker cannot test a {} device", name_of(kind), name_of(order.selection.kind)));
    }
    work(order);
  });
}

void report_no_device(const WorkOrder& order) {
  const std::exception_ptr failure = std::current_exception();
  for (const std::string& check : order.checks) {
    measure(order, check, {.kind = order.selection.kind}, [&](Probe&) { std::rethrow_exception(failure); });
  }
}

}  // namespace sanity::probes
