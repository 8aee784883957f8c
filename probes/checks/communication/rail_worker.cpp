#include "probes/checks/communication/rail_worker.hpp"

#include <unistd.h>

#include <fmt/format.h>

namespace sanity::probes {
namespace {

Launch own_copy(const Descriptor& input, const Descriptor& events, const Descriptor& listener,
                Environment environment) {
  environment.merge(inherit({"*"}));
  return {.arguments = {"/proc/self/exe"},
          .environment = std::move(environment),
          .descriptors = {{STDIN_FILENO, input.get()},
                          {STDOUT_FILENO, STDOUT_FILENO},
                          {STDERR_FILENO, STDERR_FILENO},
                          {worker_event_fd, events.get()},
                          {worker_listener_fd, listener.get()}},
          .without_fork = true};
}

}  // namespace

RailWorker::RailWorker(const WorkOrder& order, const Descriptor& listener, Environment environment, Pipe events)
    : process_(own_copy(input_.read_end, events.write_end, listener, std::move(environment))),
      events_(std::move(events.read_end)),
      patience_(order.hang_seconds) {
  events.write_end.close();
  write_all(input_.write_end.get(), encode(order) + '\n');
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
    if (left <= 0ms || !await_input({events_.fd()}, left)) break;
    for (const std::string& line : events_.take()) note(decode_worker_event(line));
    if (!result_ && events_.ended())
      result_ = {.outcome = Outcome::checker_error, .detail = "its worker ended in " + last_.phase};
  }
  if (result_ || patience_ == 0s || silence_ < patience_) return;
  result_ = last_.on_device
                ? Measurement{.outcome = Outcome::hung,
                              .detail = fmt::format("in {} for {} s", last_.phase, patience_.count())}
                : Measurement{.outcome = Outcome::checker_error, .detail = "its worker stalled in " + last_.phase};
}

}  // namespace sanity::probes
