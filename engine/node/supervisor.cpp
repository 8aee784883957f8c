#include "engine/node/supervisor.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include <fmt/format.h>

#include "core/catalogue/catalogue.hpp"

namespace sanity::engine {
namespace {

// A passive check's patience is short, and its one lengthy phase is the start of GPUs that are not persistent.
std::chrono::seconds patience_with(const Progress& progress, std::chrono::seconds usual) {
  if (!progress.lengthy) return usual;
  const Check* check = look_up_check(progress.check);
  return (check != nullptr && check->kind == CheckKind::passive ? 8 : 2) * usual;
}

// The measurements that a worker still owes, and the last that was heard of each device.
class Account {
 public:
  explicit Account(const std::vector<std::string>& checks) {
    lanes_[""] = {.owed = checks, .last = {.phase = "start-up"}};
  }

  void note(const WorkerEvent& event, Clock::duration now) {
    if (const auto* found = std::get_if<DevicesFound>(&event)) {
      const Lane common = lanes_.at("");
      if (!found->devices.empty()) lanes_.clear();
      for (const Device& device : found->devices) lanes_[device.label] = {device, common.owed, common.last, now};
    } else if (const auto* progress = std::get_if<Progress>(&event)) {
      for (auto& [label, lane] : lanes_) {
        if (!progress->device.empty() && progress->device != label) continue;
        lane.last = *progress;
        lane.heard = now;
      }
    } else {
      const auto& measurement = std::get<Measurement>(event);
      Lane& lane = lanes_.size() == 1 ? lanes_.begin()->second : lanes_.at(measurement.device.label);
      if (measurement.own || std::erase(lane.owed, measurement.check) > 0) measurements_.push_back(measurement);
      if (!measurement.own) lane.last = {.phase = "the step after " + measurement.check};
      lane.heard = now;
    }
  }

  void give_up_on_silent(Clock::duration now, std::chrono::seconds usual, const Process& worker) {
    for (auto& [label, lane] : lanes_) {
      const auto patience = patience_with(lane.last, usual);
      if (lane.owed.empty() || now - lane.heard < patience) continue;
      if (lane.last.on_device && !worker.is_stopped()) {
        close(lane, Outcome::hung, fmt::format("in {} for {} s", lane.last.phase, patience.count()));
      } else {
        close(lane, Outcome::checker_error, "the worker stalled in " + lane.last.phase);
      }
    }
  }

  void give_up(const std::string& why) {
    for (auto& [label, lane] : lanes_) close(lane, Outcome::checker_error, why);
  }

  bool settled() const {
    return std::ranges::all_of(lanes_, [](const auto& entry) { return entry.second.owed.empty(); });
  }
  bool gave_up() const { return gave_up_; }

  Measurements in_order(const std::vector<std::string>& checks) && {
    std::ranges::stable_sort(measurements_, {}, [&](const Measurement& measurement) {
      const std::string& label = measurement.device.label;
      return std::tuple(std::ranges::find(checks, measurement.check), label.size(), label);
    });
    return std::move(measurements_);
  }

 private:
  struct Lane {
    Device device;
    std::vector<std::string> owed;
    Progress last;
    Clock::duration heard{};
  };

  void close(Lane& lane, Outcome outcome, const std::string& detail) {
    if (lane.owed.empty()) return;
    gave_up_ = true;
    const std::string current =
        std::ranges::count(lane.owed, lane.last.check) > 0 ? lane.last.check : lane.owed.front();
    for (const std::string& check : std::exchange(lane.owed, {})) {
      const bool bystander = check != current && outcome == Outcome::hung;
      measurements_.push_back({.check = check,
                               .device = lane.device,
                               .outcome = bystander ? Outcome::not_applicable : outcome,
                               .detail = bystander ? "not run, since " + current + " hung" : detail,
                               .shared = lane.last.shared,
                               .drill = check == current ? lane.last.drill : ""});
    }
  }

  std::map<std::string, Lane> lanes_;  // by device label; one without a label until the devices are known
  Measurements measurements_;
  bool gave_up_ = false;
};

}  // namespace

Worker::Worker(Launch launch)
    : process_(wired(std::move(launch))),
      event_lines_(std::move(events_.read_end)),
      chatter_lines_(std::move(chatter_.read_end)) {
  for (Descriptor* theirs : {&input_.read_end, &events_.write_end, &chatter_.write_end}) theirs->close();
}

// The job needs the memory that the worker holds, and MPI takes a killed rank for a failed one.
Worker::~Worker() {
  if (finished_) process_.wait_for(5s);
}

Launch Worker::wired(Launch launch) const {
  launch.descriptors.insert({{STDIN_FILENO, input_.read_end.get()},
                             {STDOUT_FILENO, chatter_.write_end.get()},
                             {STDERR_FILENO, chatter_.write_end.get()},
                             {worker_event_fd, events_.write_end.get()}});
  return launch;
}

Measurements Worker::supervise(const WorkOrder& order, const WaitLimit& limit) {
  write_all(input_.write_end.get(), encode(order) + "\n");
  input_.write_end.close();

  std::string last_words;
  const auto listen = [&] {
    for (const std::string& line : chatter_lines_.take()) {
      if (line.find_first_not_of(" -*") != std::string::npos) last_words = ": " + printable(trim(line), 200);
    }
  };

  Account account(order.checks);
  WakefulClock clock;
  while (!account.settled()) {
    limit.tick();
    await_input({event_lines_.fd(), chatter_lines_.fd()}, 200ms);
    listen();
    try {
      for (const std::string& line : event_lines_.take()) account.note(decode_worker_event(line), clock.now());
    } catch (const std::exception& error) {
      account.give_up("the worker's report is unreadable: " + printable(error.what(), 100));
    }
    account.give_up_on_silent(clock.now(), std::chrono::seconds(order.hang_seconds), process_);
    if (account.settled()) break;
    if (event_lines_.ended()) {
      const auto status = process_.wait_for(2s);
      listen();
      account.give_up("the worker " + (status ? describe_status(*status) : "fell silent") + last_words);
    } else if (limit.has_passed()) {
      account.give_up("it did not finish in the time allowed");
    }
  }
  finished_ = !account.gave_up();
  if (!finished_) process_.signal(SIGKILL);
  return std::move(account).in_order(order.checks);
}

}  // namespace sanity::engine
