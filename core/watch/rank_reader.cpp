#include "core/watch/rank_reader.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

namespace sanity::inline core {
namespace {

constexpr std::uint64_t ring_size = std::tuple_size_v<decltype(RankMemory::operations)>;
constexpr std::uint32_t queue_slots = std::tuple_size_v<decltype(RankMemory::queues)>;
constexpr std::size_t most_queues_in_report = 1024;
constexpr std::size_t most_marks_in_report = 16;
constexpr std::uint64_t marks_around_wait = 8;

}  // namespace

std::optional<QueueState> RankReader::queue_at(std::uint32_t slot) const {
  if (slot >= queue_slots) return {};
  const SharedQueue& shared = memory_.queues[slot];
  const std::uint8_t kind = shared.ready == 0 ? 0xff : shared.kind.load();
  if (kind > static_cast<std::uint8_t>(QueueKind::recvs)) return {};
  QueueState queue{.name = {shared.communicator, static_cast<QueueKind>(kind), shared.rank, shared.peer},
                   .size = std::max(0, shared.size.load()),
                   .slot = static_cast<std::uint16_t>(slot),
                   .closed = shared.closed != 0,
                   .finished = shared.finished};
  if (queue.name.rank < 0 || queue.name.rank == std::numeric_limits<std::int32_t>::max()) return {};
  if (queue.name.kind == QueueKind::collectives) queue.name.peer = -1;
  queue.started = std::max(queue.finished, shared.started.load());
  queue.enqueued = std::max(queue.started, shared.enqueued.load());
  return queue;
}

std::optional<RankOperation> RankReader::operation_at(std::uint64_t number) const {
  const SharedOperation& shared = memory_.operations[number % ring_size];
  if (shared.number != number) return {};
  RankOperation operation{number,
                          shared.queue,
                          {{}, shared.index, shared.signature, shared.digest},
                          shared.enqueued_ns,
                          shared.started_ns,
                          shared.finished_ns};
  const auto queue = queue_at(operation.slot);
  if (shared.number != number || !queue) return {};
  operation.mark.queue = queue->name;
  return operation;
}

std::uint64_t RankReader::oldest_number() const {
  return summary_.operations < ring_size ? 1 : summary_.operations - ring_size + 1;
}

// Some of NCCL's kernels send no events. One of those is over when a later one of its queue is.
bool RankReader::is_over(const RankOperation& operation) const {
  if (operation.finished_ns != 0) return true;
  const auto queue = queue_at(operation.slot);
  return !queue || queue->closed || queue->finished > operation.mark.index;
}

void RankReader::read_operations() {
  summary_.operations = std::min<std::uint64_t>(memory_.operations_used, std::numeric_limits<std::int64_t>::max());
  for (next_enqueued_ = std::max(next_enqueued_, oldest_number()); next_enqueued_ <= summary_.operations;
       ++next_enqueued_) {
    const auto operation = operation_at(next_enqueued_);
    // The library is still writing it, or else has come round to it again.
    if (!operation && summary_.operations - next_enqueued_ < ring_size / 2) break;
    if (!operation) continue;
    steps_.see_enqueued(*operation);
    OperationMark& roundest = roundest_.try_emplace(operation->slot, operation->mark).first->second;
    if (std::countr_zero(operation->mark.index) > std::countr_zero(roundest.index)) roundest = operation->mark;
  }
  for (next_finished_ = std::max(next_finished_, oldest_number()); next_finished_ < next_enqueued_; ++next_finished_) {
    const auto operation = operation_at(next_finished_);
    if (operation && !is_over(*operation)) break;
    if (operation) steps_.see_finished(*operation);
  }
}

bool RankReader::poll(ProcessState state, double now) {
  if (const std::uint64_t events = memory_.events; std::exchange(events_, events) != events) {
    moved_at_ = now;
    has_changed_ = true;
  }
  // The times of an operation can follow its event.
  if (now - moved_at_ < least_stillness) read_operations();
  const double patience = std::clamp(2 * steps_.step_seconds(), least_stillness, most_stillness);
  const bool still = state == ProcessState::gone || now - moved_at_ >= patience;
  if (summary_.state != ProcessState::gone) gone_at_ = now;
  const bool is_news = still != summary_.still || state != summary_.state;
  summary_.still = still;
  summary_.state = state;
  has_changed_ = has_changed_ || is_news;
  return is_news;
}

// A launcher that numbers its ranks knows best. One that does not may have started several in one of Slurm's tasks.
int RankReader::rank_in_job(const std::vector<QueueState>& queues) const {
  const SharedIdentity& identity = memory_.identity;
  if (const int rank = identity.launcher_rank; rank >= 0) return rank;
  const auto largest =
      std::ranges::max_element(queues, {}, [](const QueueState& q) { return std::pair(q.size, -q.slot); });
  const int task = identity.task;
  if (largest != queues.end() && (task < 0 || largest->size > identity.tasks)) return largest->name.rank;
  return std::max(task, -1);
}

void RankReader::read_queues(RankReport& report) {
  const std::uint32_t used = memory_.queues_used;
  std::vector<QueueState> all;
  for (std::uint32_t slot = 0; slot < std::min(used, queue_slots); ++slot) {
    if (const auto queue = queue_at(slot)) all.push_back(*queue);
  }
  summary_.rank = rank_in_job(all);
  summary_.in_kernel = std::ranges::any_of(all, &QueueState::is_running);
  const bool in_use = !std::ranges::all_of(all, &QueueState::closed);
  // A communicator is made or destroyed without an event.
  has_changed_ = has_changed_ || all.size() != queue_count_ || in_use != summary_.in_use;
  queue_count_ = all.size();
  summary_.in_use = in_use;
  summary_.same_queues = !std::exchange(has_changed_, false);
  if (summary_.same_queues) return;

  if (!summary_.still) std::erase_if(all, [](const QueueState& q) { return q.name.kind != QueueKind::collectives; });
  summary_.incomplete = used > queue_slots || all.size() > most_queues_in_report;
  if (all.size() > most_queues_in_report) {
    const auto order = [](const QueueState& q) { return std::tuple(q.closed, q.enqueued == q.finished, q.name.kind); };
    std::ranges::stable_sort(all, {}, order);
    all.resize(most_queues_in_report);
  }
  std::ranges::sort(all, {}, [](const QueueState& q) { return std::pair(q.name, q.closed); });
  report.queues = std::move(all);
}

// The operations around the first that is unfinished show a mismatch that has led to a hang.
void RankReader::add_details(RankReport& report) const {
  const std::uint64_t from = std::max(oldest_number() + marks_around_wait, next_finished_) - marks_around_wait;
  for (std::uint64_t number = from; number <= summary_.operations; ++number) {
    const auto operation = operation_at(number);
    if (!operation) continue;
    const OperationMark& mark = operation->mark;
    if (number < next_finished_ + marks_around_wait) report.marks.push_back(mark);
    const auto queue = std::ranges::lower_bound(report.queues, mark.queue, {}, &QueueState::name);
    if (queue != report.queues.end() && queue->name == mark.queue && mark.index == queue->finished + 1)
      queue->unfinished = mark.signature;
  }
}

void RankReader::add_marks(RankReport& report) {
  for (const auto& [slot, mark] : std::exchange(roundest_, {})) report.marks.push_back(mark);
  if (report.marks.size() > most_marks_in_report) {
    // The two ends of a Send have the same digest, and so pick alike.
    const auto order = [](const OperationMark& m) {
      return std::pair(m.queue.kind != QueueKind::collectives, m.digest);
    };
    std::ranges::sort(report.marks, {}, order);
    report.marks.resize(most_marks_in_report);
  }
  if (summary_.still && !summary_.same_queues) add_details(report);
  const auto recalled = std::exchange(recalled_, {});
  for (std::uint64_t number = oldest_number(); recalled && number <= summary_.operations; ++number) {
    const auto operation = operation_at(number);
    if (operation && operation->mark.queue == *recalled) report.marks.push_back(operation->mark);
  }
}

RankReport RankReader::report(double now) {
  RankReport report;
  read_queues(report);
  add_marks(report);
  report.steps = steps_.take_steps();
  if (now - counted_at_ >= std::max(2.0, 3 * steps_.step_seconds())) {
    const std::uint64_t before = std::min(std::exchange(counted_, summary_.operations), summary_.operations);
    summary_.operations_per_second = static_cast<float>(static_cast<double>(counted_ - before) / (now - counted_at_));
    counted_at_ = now;
  }
  summary_.still_seconds = static_cast<float>(now - moved_at_);
  summary_.gone_seconds = static_cast<float>(now - gone_at_);
  summary_.step_seconds = static_cast<float>(steps_.step_seconds());
  summary_.waiting_share = static_cast<float>(steps_.waiting_share());
  report.summary = summary_;
  return report;
}

}  // namespace sanity::inline core
