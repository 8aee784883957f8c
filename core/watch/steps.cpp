#include "core/watch/steps.hpp"

#include <utility>

#include "base/statistics.hpp"

namespace sanity::inline core {
namespace {

constexpr std::size_t most_recurrences = 4096;
constexpr std::size_t most_steps_in_report = 16;

bool about_equal(std::uint64_t one, std::uint64_t other) {
  return std::max(one, other) - std::min(one, other) <= std::max(one, other) / 8;
}

// A Send to an earlier stage of a pipeline is other work than one to a later stage.
std::uint64_t role_of(const OperationMark& mark) {
  return next_digest(mark.signature, mark.queue.peer > mark.queue.rank ? 1 : 0);
}

void keep_latest(std::vector<double>& values, double value) {
  if (values.size() == 9) values.erase(values.begin());
  values.push_back(value);
}

float seconds_between(std::uint64_t from_ns, std::uint64_t to_ns) {
  return to_ns > from_ns ? static_cast<float>(to_ns - from_ns) * 1e-9F : 0;
}

}  // namespace

bool StepFinder::Choice::beats(const Choice& other) const {
  if (large != other.large) return large;
  return about_equal(interval, other.interval) ? role < other.role : interval > other.interval;
}

bool StepFinder::is_overdue(std::uint64_t number) const {
  return marker_.interval == 0 || number - marker_seen_ > 3 * marker_.interval + 64;
}

void StepFinder::see_enqueued(const RankOperation& operation) {
  // Sizes that change with the data would fill it.
  if (recurrences_.size() >= most_recurrences) {
    std::erase_if(recurrences_, [](const auto& entry) { return entry.second.intervals.front() == 0; });
    if (recurrences_.size() > most_recurrences / 2) recurrences_.clear();
  }

  const std::uint64_t key = next_digest(operation.mark.signature, operation.slot);
  Recurrence& seen = recurrences_[key];
  const std::uint64_t interval = seen.last == 0 ? 0 : operation.number - seen.last;
  const std::uint64_t since_ns = std::exchange(seen.enqueued_ns, operation.enqueued_ns);
  seen.intervals = {interval, seen.intervals[0], seen.intervals[1]};
  seen.last = operation.number;

  const auto is_like_last = [&](std::uint64_t earlier) { return earlier > 0 && about_equal(earlier, interval); };
  if (std::ranges::all_of(seen.intervals, is_like_last)) {
    const Choice choice{bytes_in(operation.mark.signature) >= 1024, interval, role_of(operation.mark), key};
    if (key != marker_.key && (is_overdue(operation.number) || choice.beats(marker_))) {
      lengths_.clear();
      marker_ = choice;
    }
    if (key == marker_.key) marker_ = choice;
  }
  if (key == marker_.key) end_step(operation, since_ns);
}

void StepFinder::end_step(const RankOperation& operation, std::uint64_t since_ns) {
  marker_seen_ = operation.number;
  keep_latest(lengths_, seconds_between(since_ns, operation.enqueued_ns));
  step_seconds_ = median(lengths_);
  ends_.push_back({operation.number, marker_.role, operation.mark.index});
  // Where NCCL sends no kernel events, nothing else takes them out.
  if (ends_.size() > std::tuple_size_v<decltype(RankMemory::operations)>) ends_.pop_front();
}

void StepFinder::see_finished(const RankOperation& operation) {
  if (operation.number != std::exchange(finished_number_, operation.number) + 1) is_whole_ = false;
  if (operation.started_ns != 0 && operation.finished_ns >= operation.started_ns) {
    const float work = seconds_between(busy_until_ns_, operation.started_ns);
    times_.working += work;
    times_.longest_work = std::max(times_.longest_work, work);
    // Kernels of several communicators can overlap.
    times_.waiting += seconds_between(std::max(busy_until_ns_, operation.started_ns), operation.finished_ns);
    busy_until_ns_ = std::max(busy_until_ns_, operation.finished_ns);
  }
  while (!ends_.empty() && ends_.front().number < operation.number) ends_.pop_front();
  if (ends_.empty() || ends_.front().number != operation.number) return;

  const StepEnd end = ends_.front();
  if (is_whole_ && times_.role == end.role && times_.waiting > 0) {
    times_.index = end.index;
    steps_.push_back(times_);
    keep_latest(shares_, times_.waiting / (times_.waiting + times_.working));
  }
  times_ = {.role = end.role};
  is_whole_ = busy_until_ns_ != 0;
}

double StepFinder::waiting_share() const {
  return shares_.empty() ? 0 : median(shares_);
}

std::vector<StepTimes> StepFinder::take_steps() {
  if (steps_.size() > most_steps_in_report) {
    std::ranges::nth_element(steps_, steps_.begin() + most_steps_in_report, {},
                             [](const StepTimes& step) { return next_digest(0, step.index); });
    steps_.resize(most_steps_in_report);
  }
  return std::exchange(steps_, {});
}

}  // namespace sanity::inline core
