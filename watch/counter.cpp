#include "watch/counter.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace sanity::watch {
namespace {

static_assert(ring_size == 1U << 12 && no_queue < 1U << 13, "a handle has room for no more");

// Progress::owner has the writers in its low bits, and above them the index, the queue and a bit that marks it as used.
constexpr std::uint64_t writers_mask = (1U << 24) - 1;

std::uint64_t owner_word(const Handle& handle) {
  return std::uint64_t{1} << 63 | std::uint64_t{handle.queue} << 45 | std::uint64_t{handle.index} << 24;
}

void raise_to(std::atomic<std::uint64_t>& highest, std::uint64_t value) {
  for (std::uint64_t seen = highest; seen < value && !highest.compare_exchange_weak(seen, value);) {
  }
}

// 0 stands for no time yet.
void lower_to(std::atomic<std::uint64_t>& earliest, std::uint64_t time) {
  for (std::uint64_t seen = earliest; (seen == 0 || time < seen) && !earliest.compare_exchange_weak(seen, time);) {
  }
}

// Several times cheaper than an assignment, and still seen after all that came before it.
template <typename Value>
void publish(std::atomic<Value>& field, std::type_identity_t<Value> value) {
  field.store(value, std::memory_order_release);
}

}  // namespace

void* Counter::open_communicator() {
  // The queues have run out long before the numbers do.
  const auto number = static_cast<std::uint32_t>(std::min<std::uint64_t>(++members_, index_mask));
  return pack({.kind = HandleKind::communicator, .process = process_, .index = number});
}

void Counter::describe_communicator(const void* communicator, const Member& member) {
  if (const std::uint32_t number = member_of(communicator); number != 0) queues_.find_or_add({number}, member);
}

void Counter::close_communicator(const void* communicator) {
  const std::uint32_t number = member_of(communicator);
  if (number != 0) queues_.close_all_of(number);
}

void* Counter::enqueue(const void* communicator, const Enqueued& operation) {
  const std::uint32_t member = member_of(communicator);
  const bool has_peer = operation.kind != QueueKind::collectives;
  if (member == 0 || (has_peer && (operation.peer < 0 || operation.peer >= most_ranks))) return nullptr;

  std::uint32_t queue = queues_.find({member});
  if (queue != no_queue) {
    const SharedQueue& collectives = memory_.queues[queue];
    if (collectives.closed != 0) return nullptr;
    if (has_peer) {
      queue = queues_.find_or_add({member, operation.kind, operation.peer},
                                  {collectives.communicator, collectives.rank, collectives.size});
    }
  }
  void* handle = queue == no_queue ? pack({.kind = HandleKind::operation, .process = process_, .queue = no_queue})
                                   : append(queue, operation);
  ++memory_.events;
  return handle;
}

void* Counter::start_channel(const void* operation, std::uint32_t channel, std::uint64_t time_ns) {
  Handle handle = unpack(operation);
  if (!is_ours(handle, HandleKind::operation)) return nullptr;
  handle.kind = HandleKind::channel;
  handle.channel = channel % most_channels;
  if (handle.queue != no_queue) {
    const std::uint64_t index = index_of(handle);
    if (index == 0) return nullptr;
    if (enter_entry(handle)) {
      progress_[handle.place].started |= std::uint64_t{1} << handle.channel;
      lower_to(memory_.operations[handle.place].started_ns, std::max<std::uint64_t>(time_ns, 1));
      leave_entry(handle);
    }
    raise_to(memory_.queues[handle.queue].started, index);
  }
  ++memory_.events;
  return pack(handle);
}

void Counter::stop_channel(const void* channel, std::uint64_t time_ns) {
  const Handle handle = unpack(channel);
  if (!is_ours(handle, HandleKind::channel)) return;
  if (handle.queue != no_queue) {
    const std::uint64_t index = index_of(handle);
    if (index == 0 || index > memory_.queues[handle.queue].started) return;
    // Once the entry has been reused, nothing says how many channels there are, so the first to stop stands for all.
    bool finished = true;
    if (enter_entry(handle)) {
      finished = note_stop(handle, time_ns);
      leave_entry(handle);
    }
    if (finished) raise_to(memory_.queues[handle.queue].finished, index);
  }
  ++memory_.events;
}

void* Counter::name_transfer(const void* operation, int pid, bool is_send) const {
  Handle handle = unpack(operation);
  if (!is_ours(handle, HandleKind::operation) || handle.queue == no_queue || std::cmp_not_equal(pid, pid_))
    return nullptr;
  handle.kind = is_send ? HandleKind::send : HandleKind::recv;
  return pack(handle);
}

void* Counter::name_step(const void* transfer, int step) const {
  Handle handle = unpack(transfer);
  if (step != 0 || !is_ours(handle, HandleKind::send)) return nullptr;
  handle.kind = HandleKind::first_step;
  return pack(handle);
}

void Counter::begin_transfer(const void* transfer) {
  const Handle handle = unpack(transfer);
  if (!is_transfer(handle) || !enter_entry(handle)) return;
  SharedOperation& entry = memory_.operations[handle.place];
  if (handle.kind == HandleKind::send) ++entry.sends;
  ++entry.open_transfers;
  leave_entry(handle);
  ++memory_.events;
}

// NCCL says so again and again while the peer is not ready, which must not look like progress.
void Counter::note_data_ready(const void* send_or_step, std::uint64_t (*now_ns)()) {
  const Handle handle = unpack(send_or_step);
  if (!is_ours(handle, HandleKind::send) && !is_ours(handle, HandleKind::first_step)) return;
  std::atomic<std::uint64_t>& sent_ns = memory_.operations[handle.place].sent_ns;
  if (sent_ns != 0 || !enter_entry(handle)) return;
  lower_to(sent_ns, now_ns());
  leave_entry(handle);
  ++memory_.events;
}

void Counter::end_transfer(const void* transfer, std::uint64_t (*now_ns)()) {
  const Handle handle = unpack(transfer);
  if (!is_transfer(handle) || !enter_entry(handle)) return;
  SharedOperation& entry = memory_.operations[handle.place];
  raise_to(entry.transferred_ns, now_ns());
  --entry.open_transfers;
  leave_entry(handle);
  ++memory_.events;
}

// 0 if it is none of ours.
std::uint32_t Counter::member_of(const void* communicator) const {
  const std::uint32_t number = unpack(communicator).index;
  const void* ours = pack({.kind = HandleKind::communicator, .process = process_, .index = number});
  return communicator == ours && number <= members_ ? number : 0;
}

// The latest index that ends in the handle's bits, or 0 if there has been none.
std::uint64_t Counter::index_of(const Handle& handle) const {
  if (handle.queue >= most_queues) return 0;
  const std::uint64_t enqueued = memory_.queues[handle.queue].enqueued;
  const std::uint64_t behind = (enqueued - handle.index) & index_mask;
  return behind < enqueued ? enqueued - behind : 0;
}

// Fails while a thread that is a whole lap behind writes there. It is not waited for, and the new operation goes
// without an entry: a mixture of two would look like a mismatch.
bool Counter::take_entry(const Handle& handle) {
  std::atomic<std::uint64_t>& owner = progress_[handle.place].owner;
  std::uint64_t idle = owner & ~writers_mask;
  return owner.compare_exchange_strong(idle, owner_word(handle) + 1);
}

// Fails if the entry is another operation's.
bool Counter::enter_entry(const Handle& handle) {
  std::atomic<std::uint64_t>& owner = progress_[handle.place].owner;
  for (std::uint64_t seen = owner; (seen & ~writers_mask) == owner_word(handle);) {
    if (owner.compare_exchange_weak(seen, seen + 1)) return true;
  }
  return false;
}

void Counter::leave_entry(const Handle& handle) {
  --progress_[handle.place].owner;
}

void* Counter::append(std::uint32_t queue, const Enqueued& operation) {
  SharedQueue& counts = memory_.queues[queue];
  const std::uint64_t index = ++indices_[queue];
  const std::uint64_t digest = next_digest(counts.digest, operation.signature);
  const std::uint64_t number = ++memory_.operations_used;
  const Handle handle{.kind = HandleKind::operation,
                      .process = process_,
                      .place = static_cast<std::uint32_t>(number % ring_size),
                      .queue = queue,
                      .index = static_cast<std::uint32_t>(index & index_mask)};
  if (take_entry(handle)) {
    Progress& progress = progress_[handle.place];
    publish(progress.started, 0);
    publish(progress.stopped, 0);
    publish(progress.last_stop_ns, 0);
    SharedOperation& entry = memory_.operations[handle.place];
    publish(entry.number, 0);
    publish(entry.index, index);
    publish(entry.signature, operation.signature);
    publish(entry.digest, digest);
    publish(entry.enqueued_ns, operation.time_ns);
    publish(entry.started_ns, 0);
    publish(entry.finished_ns, 0);
    publish(entry.sent_ns, 0);
    publish(entry.transferred_ns, 0);
    publish(entry.open_transfers, 0);
    publish(entry.sends, 0);
    publish(entry.queue, queue);
    publish(entry.channels, std::min(operation.channels, most_channels));
    publish(entry.number, number);
    leave_entry(handle);
  }
  publish(counts.digest, digest);
  raise_to(counts.enqueued, index);
  return pack(handle);
}

// Says whether the operation has finished.
bool Counter::note_stop(const Handle& handle, std::uint64_t time_ns) {
  Progress& progress = progress_[handle.place];
  SharedOperation& entry = memory_.operations[handle.place];
  const std::uint64_t bit = std::uint64_t{1} << handle.channel;
  if ((progress.started & ~progress.stopped & bit) == 0) return false;
  raise_to(progress.last_stop_ns, time_ns);
  const std::uint64_t stopped = progress.stopped |= bit;
  if (stopped != progress.started || std::cmp_less(std::popcount(stopped), entry.channels.load())) return false;
  raise_to(entry.finished_ns, std::max(progress.last_stop_ns.load(), entry.started_ns.load()));
  return true;
}

}  // namespace sanity::watch
