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

std::optional<RankReader::Entry> RankReader::entry_at(std::uint64_t number) const {
  const SharedOperation& shared = memory_.operations[number % ring_size];
  if (shared.number != number) return {};
  Entry entry{.operation = {number,
                            shared.queue,
                            {{}, shared.index, shared.signature, shared.digest},
                            shared.enqueued_ns,
                            shared.started_ns,
                            shared.finished_ns},
              .sent_ns = shared.sent_ns,
              .transferred_ns = shared.transferred_ns,
              .is_in_transfer = shared.open_transfers > 0,
              .has_sends = shared.sends > 0};
  const auto queue = queue_at(entry.operation.slot);
  if (shared.number != number || !queue) return {};
  entry.operation.mark.queue = queue->name;
  return entry;
}

std::optional<RankOperation> RankReader::operation_at(std::uint64_t number) const {
  const auto entry = entry_at(number);
  return entry ? std::optional(entry->operation) : std::nullopt;
}

std::uint64_t RankReader::oldest_number() const {
  return summary_.operations < ring_size ? 1 : summary_.operations - ring_size + 1;
}

bool RankReader::is_over(const Entry& entry) const {
  const RankOperation& operation = entry.operation;
  const auto queue = queue_at(operation.slot);
  if (!queue || queue->closed) return true;
  if (entry.is_in_transfer) return false;
  // One that does not use the network is given up on.
  if (has_stale_kernel_events_) return entry.transferred_ns != 0 || summary_.operations - operation.number > 256;
  // Some of NCCL's kernels send no events. One of those is over when a later one of its queue is.
  return operation.finished_ns != 0 || queue->finished > operation.mark.index;
}

void RankReader::take_times(Entry entry) {
  RankOperation& operation = entry.operation;
  if (has_stale_kernel_events_) {
    operation.started_ns = entry.sent_ns;
    operation.finished_ns = entry.transferred_ns;
    // A step that lacks an operation is not timed.
    if (entry.sent_ns != 0) steps_.see_finished(operation);
    return;
  }
  steps_.see_finished(operation);
  if (operation.started_ns == 0) return;
  const LastStart last = std::exchange(last_starts_[operation.slot], {operation.enqueued_ns, operation.started_ns});
  const bool is_stale = operation.started_ns <= last.started_ns && operation.enqueued_ns > last.enqueued_ns + 5'000'000;
  // NCCL keeps only 64 times for a network thread that falls behind, so a few may be wrong.
  stale_starts_ = is_stale ? stale_starts_ + 1 : 0.9999 * stale_starts_;
  if (stale_starts_ < 5) return;
  has_stale_kernel_events_ = true;
  steps_ = StepFinder();
}

// An operation that is in transfer has not finished, and it has not started if its GPU has yet to hand over any data.
void RankReader::correct_by_transfers(std::vector<QueueState>& queues) const {
  std::map<std::uint32_t, Entry> first_open;
  for (std::uint64_t number = oldest_number(); number <= summary_.operations; ++number) {
    const auto entry = entry_at(number);
    if (entry && entry->is_in_transfer) first_open.try_emplace(entry->operation.slot, *entry);
    // A queue runs in order, so whatever came before this one is over too.
    if (entry && !entry->is_in_transfer && entry->transferred_ns != 0) first_open.erase(entry->operation.slot);
  }
  for (QueueState& queue : queues) {
    const auto open = first_open.find(queue.slot);
    const std::uint64_t index = open == first_open.end() ? 0 : open->second.operation.mark.index;
    if (index == 0 || index > queue.enqueued) continue;
    const Entry& entry = open->second;
    // The root of a tree sends nothing until it has received, so only events that are known to be wrong are overruled.
    if (entry.sent_ns == 0 && queue.finished < index) continue;
    queue.finished = index - 1;
    queue.started = entry.sent_ns == 0 && entry.has_sends ? index - 1 : index;
  }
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
    const auto entry = entry_at(next_finished_);
    if (entry && !is_over(*entry)) break;
    if (entry) take_times(*entry);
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
  const bool in_use = !std::ranges::all_of(all, &QueueState::closed);
  // A communicator is made or destroyed without an event.
  has_changed_ = has_changed_ || all.size() != queue_count_ || in_use != summary_.in_use;
  queue_count_ = all.size();
  summary_.in_use = in_use;
  summary_.same_queues = !std::exchange(has_changed_, false);
  if (summary_.same_queues) return;

  if (summary_.still) correct_by_transfers(all);
  summary_.in_kernel = std::ranges::any_of(all, &QueueState::is_running);
  if (!summary_.still) std::erase_if(all, [](const QueueState& q) { return q.name.kind != QueueKind::collectives; });
  summary_.overflowed = used > queue_slots;
  summary_.incomplete = summary_.overflowed || all.size() > most_queues_in_report;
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
