#include "core/watch/steps.hpp"

#include <utility>

#include "base/statistics.hpp"

namespace sanity::inline core {
namespace {

constexpr std::size_t most_recurrences = 4096;
constexpr std::size_t most_steps_in_report = 16;
// What recurs more seldom is a checkpoint or an evaluation.
constexpr float longest_step_seconds = 60;
constexpr float usual_pass_seconds = 2;  // at most, through a model's layers
constexpr std::uint64_t most_operations_in_layer = 8;
// Of a prefetch. The first few follow each other at once, and in later ones the ranks that are ahead are held back.
constexpr int first_timed_gather = 4;
constexpr int last_timed_gather = 7;

bool is_large(const RankOperation& operation) {
  return bytes_in(operation.mark.signature) >= 1024;
}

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

bool StepFinder::is_overdue() const {
  return marker_.interval == 0 || places_[marker_.large ? 1 : 0] - marker_seen_ > 3 * marker_.interval + 64;
}

// Layers recur evenly too, but only for one pass. Taken for steps, they would make healthy ranks look slow.
bool StepFinder::is_surely_a_step(const Recurrence& seen, NcclCall call) const {
  const double seconds = static_cast<double>(seen.even) * step_seconds_;
  if (seconds < usual_pass_seconds) return false;
  if (seconds >= longest_step_seconds || seen.interval > most_operations_in_layer) return true;
  return seen.even > 2 * seen.pass && call != NcclCall::all_gather && call != NcclCall::reduce_scatter;
}

// Sizes that change with the data would fill it.
void StepFinder::make_room() {
  if (recurrences_.size() < most_recurrences) return;
  std::erase_if(recurrences_, [](const auto& entry) { return entry.second.even < 2; });
  if (recurrences_.size() > most_recurrences / 2) recurrences_.clear();
}

void StepFinder::see_enqueued(const RankOperation& operation) {
  make_room();
  const bool large = is_large(operation);
  ++places_[0];
  places_[1] += large ? 1 : 0;
  const std::uint64_t place = places_[large ? 1 : 0];
  const std::uint64_t key = next_digest(next_digest(0, operation.slot), operation.mark.signature);
  Recurrence& seen = recurrences_[key];
  const std::uint64_t interval = seen.last == 0 ? 0 : place - seen.last;
  const float seconds = seconds_between(seen.enqueued_ns, operation.enqueued_ns);
  const std::uint64_t even = about_equal(interval, seen.interval) ? seen.even + 1 : 1;
  if (even == 1 && seen.even >= 3)
    seen.pass = static_cast<double>(seen.even) * step_seconds_ < longest_step_seconds ? seen.even : 0;
  seen = {place, interval, interval == 0 ? 0 : even, seen.pass, operation.enqueued_ns};

  if (seen.even >= 3) {
    const Choice choice{large, interval, role_of(operation.mark), key};
    if (key != marker_.key && (is_overdue() || (seconds < longest_step_seconds && choice.beats(marker_)))) {
      lengths_.clear();
      marker_ = choice;
    }
    if (key == marker_.key) marker_ = choice;
  }
  if (key != marker_.key) return;

  marker_seen_ = place;
  keep_latest(lengths_, seconds);
  step_seconds_ = median(lengths_);
  const bool is_sure = is_surely_a_step(seen, call_in(operation.mark.signature));
  ends_.push_back({operation.number, marker_.role, operation.mark.index, is_sure});
  // Where NCCL sends no kernel events, nothing else takes them out.
  if (ends_.size() > std::tuple_size_v<decltype(RankMemory::operations)>) ends_.pop_front();
}

void StepFinder::time_prefetch(const RankOperation& operation) {
  if (!is_large(operation)) return;
  if (std::exchange(prefetch_.slot, operation.slot) != operation.slot) prefetch_.count = 0;
  prefetch_.count =
      call_in(operation.mark.signature) == NcclCall::all_gather ? std::min(prefetch_.count, last_timed_gather) + 1 : 0;
  if (prefetch_.count == first_timed_gather) prefetch_.from_ns = operation.started_ns;
  if (prefetch_.count != last_timed_gather) return;
  const float seconds = seconds_between(prefetch_.from_ns, operation.started_ns);
  if (prefetch_.seconds == 0 || seconds < prefetch_.seconds) prefetch_.seconds = seconds;
}

void StepFinder::keep_step(const StepEnd& end) {
  const float seconds = times_.waiting + times_.working;
  keep_latest(shares_, times_.waiting / seconds);
  if (!end.is_sure) return;
  StepTimes& step = steps_.emplace_back(times_);
  step.index = end.index;
  // Under a prefetch the work goes on during the kernels, so the gaps between them show a rank 2% slower as 100%.
  // From start to start they show it as it is. Ranks that are timed so are compared only with each other.
  if (prefetch_.seconds > 0 && step.longest_work < seconds / 4) {
    step.longest_work = prefetch_.seconds;
    ++step.role;
  }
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
    time_prefetch(operation);
  }
  while (!ends_.empty() && ends_.front().number < operation.number) ends_.pop_front();
  if (ends_.empty() || ends_.front().number != operation.number) return;

  const StepEnd end = ends_.front();
  if (is_whole_ && times_.role == end.role && times_.waiting > 0) keep_step(end);
  prefetch_ = {};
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
