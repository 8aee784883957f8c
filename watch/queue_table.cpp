#include "watch/queue_table.hpp"

namespace sanity::watch {
namespace {

// A word, from the top: the member (21 bits), the kind (2), the peer plus one (28) and the queue (13).
constexpr int queue_bits = 13;
constexpr int member_shift = 43;
static_assert(2 * most_queues == 1U << queue_bits);

std::uint64_t word_of(const QueueKey& key, std::uint32_t queue) {
  return std::uint64_t{key.member} << member_shift | static_cast<std::uint64_t>(key.kind) << 41 |
         static_cast<std::uint64_t>(key.peer + 1) << queue_bits | queue;
}

std::uint32_t queue_in(std::uint64_t word) {
  return word % (1U << queue_bits);
}

bool has_key(std::uint64_t word, const QueueKey& key) {
  return word == word_of(key, queue_in(word));
}

std::size_t first_place(const QueueKey& key) {
  return ((word_of(key, 0) >> queue_bits) * 0x9e3779b97f4a7c15) >> (64 - queue_bits);
}

}  // namespace

std::uint32_t QueueTable::find(const QueueKey& key) const {
  for (std::size_t place = first_place(key);; ++place) {
    const std::uint64_t word = words_[place % words_.size()];
    if (word == 0) return no_queue;
    if (has_key(word, key)) return queue_in(word);
  }
}

std::uint32_t QueueTable::find_or_add(const QueueKey& key, const Member& member) {
  if (const std::uint32_t known = find(key); known != no_queue) return known;
  // The count passes the limit, so that the reader knows of the loss, and then stays, so that it never wraps.
  if (memory_.queues_used > most_queues) return no_queue;
  const std::uint32_t added = memory_.queues_used++;
  if (added >= most_queues) return no_queue;

  SharedQueue& queue = memory_.queues[added];
  queue.communicator = member.communicator;
  queue.rank = member.rank;
  queue.size = member.size;
  queue.peer = key.peer;
  queue.kind = static_cast<std::uint8_t>(key.kind);
  for (std::size_t place = first_place(key);; ++place) {
    std::uint64_t word = 0;
    if (words_[place % words_.size()].compare_exchange_strong(word, word_of(key, added))) break;
    // Another thread was quicker, so ours never becomes ready.
    if (has_key(word, key)) return queue_in(word);
  }
  queue.ready = 1;
  return added;
}

void QueueTable::close_all_of(std::uint32_t member) {
  for (const std::uint64_t word : words_) {
    if (word != 0 && word >> member_shift == member) memory_.queues[queue_in(word)].closed = 1;
  }
}

}  // namespace sanity::watch
