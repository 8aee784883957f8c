#include "benchmarks/watch/simulated_node.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace sanity::simulation {
namespace {

// One thread writes and reads, and an assignment would take most of the simulation's time.
template <typename Value>
void put(Shared<Value>& field, std::type_identity_t<Value> value) {
  field.store(value, std::memory_order_relaxed);
}

// Only the pages that are written take up memory, so that 32,768 fit.
RankMemory* map_rank_memory() {
  void* pages =
      mmap(nullptr, sizeof(RankMemory), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, sizeof(RankMemory), MADV_NOHUGEPAGE);
  return static_cast<RankMemory*>(pages);
}

void describe_queues(RankMemory& memory, const std::vector<QueueState>& queues) {
  for (const QueueState& queue : queues) {
    SharedQueue& shared = memory.queues[memory.queues_used++];
    shared.communicator = queue.name.communicator;
    shared.rank = queue.name.rank;
    shared.size = queue.size;
    shared.peer = queue.name.peer;
    shared.kind = static_cast<std::uint8_t>(queue.name.kind);
    shared.ready = 1;
  }
}

}  // namespace

void SimulatedNode::Unmap::operator()(RankMemory* memory) const {
  munmap(memory, sizeof(RankMemory));
}

SimulatedNode::SimulatedNode(const SimulatedJob& job, std::uint32_t node, int ranks, double interval,
                             std::uint64_t seed)
    : node_(node),
      dice_(seed),
      host_(dice_),
      reader_(interval, dice_.uniform()),
      polls_at_(rank_poll_seconds * dice_.uniform()) {
  for (int i = 0; i < ranks; ++i) {
    const int number = static_cast<int>(node) * ranks + i;
    ranks_.push_back({number, OwnClock(dice_), {map_rank_memory(), Unmap()}});
    RankMemory& memory = *ranks_.back().memory;
    memory.identity.launcher_rank = number;
    describe_queues(memory, job.queues_of(number));
    reader_.add(first_pid + number, memory, host_.seconds(0));
  }
}

void SimulatedNode::write_until(double time, Rank& rank, const std::vector<TrueOperation>& operations) const {
  RankMemory& memory = *rank.memory;
  const auto number_of = [&](std::size_t place) { return rank.dropped + place + 1; };
  const auto entry_at = [&](std::size_t place) -> SharedOperation& {
    return memory.operations[number_of(place) % memory.operations.size()];
  };
  for (; rank.enqueued < operations.size() && operations[rank.enqueued].enqueued <= time; ++rank.enqueued) {
    const TrueOperation& operation = operations[rank.enqueued];
    SharedQueue& queue = memory.queues[operation.slot];
    put(queue.enqueued, queue.enqueued + 1);
    put(queue.digest, next_digest(queue.digest, operation.signature));
    SharedOperation& entry = entry_at(rank.enqueued);
    put(entry.number, number_of(rank.enqueued));
    put(entry.index, queue.enqueued);
    put(entry.signature, operation.signature);
    put(entry.digest, queue.digest);
    put(entry.enqueued_ns, host_.ns(operation.enqueued));
    put(entry.started_ns, 0);
    put(entry.finished_ns, 0);
    put(entry.queue, operation.slot);
  }
  for (; rank.started < rank.enqueued && operations[rank.started].started <= time; ++rank.started) {
    SharedOperation& entry = entry_at(rank.started);
    put(entry.started_ns, rank.gpu.ns(operations[rank.started].started));
    put(memory.queues[entry.queue].started, entry.index);
  }
  for (; rank.finished < rank.started && operations[rank.finished].finished <= time; ++rank.finished) {
    SharedOperation& entry = entry_at(rank.finished);
    put(entry.finished_ns, rank.gpu.ns(operations[rank.finished].finished));
    put(memory.queues[entry.queue].finished, entry.index);
  }
  put(memory.operations_used, rank.dropped + rank.enqueued);
  put(memory.events, 3 * rank.dropped + rank.enqueued + rank.started + rank.finished);
}

void SimulatedNode::run_until(double time, SimulatedJob& job, std::vector<SentReport>& sent) {
  while (polls_at_ < time) {
    for (Rank& rank : ranks_) write_until(polls_at_, rank, job.operations_of(rank.number));
    if (const auto report = reader_.poll([](int) { return ProcessState::running; }, host_.seconds(polls_at_))) {
      // TCP sends a lost packet again after 200 ms, and keeps the order.
      const double delay = dice_.lognormal(0.001, 1) + (dice_.uniform() < 0.001 ? 0.2 : 0);
      last_arrival_ = std::max(last_arrival_ + 1e-6, polls_at_ + delay);
      sent.push_back({last_arrival_, node_, encode_report(*report)});
    }
    polls_at_ += rank_poll_seconds + 0.001 * dice_.uniform();
  }
  for (Rank& rank : ranks_) {
    std::vector<TrueOperation>& operations = job.operations_of(rank.number);
    const std::size_t done = std::exchange(rank.finished, 0);
    operations.erase(operations.begin(), operations.begin() + static_cast<std::ptrdiff_t>(done));
    rank.dropped += done;
    rank.enqueued -= done;
    rank.started -= done;
  }
}

}  // namespace sanity::simulation
