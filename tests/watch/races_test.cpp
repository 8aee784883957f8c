// Built with ThreadSanitizer, together with the library's sources.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <latch>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "tests/watch/counts.hpp"
#include "tests/watch/loaded_library.hpp"
#include "watch/process_memory.hpp"

namespace sanity::watch {

extern "C" const ProfilerV5 ncclProfiler_v5;

namespace {

template <typename Work>
void on_threads(int count, Work work) {
  std::latch all_there(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.emplace_back([&, thread] {
      all_there.arrive_and_wait();
      work(thread);
    });
  }
}

class Races : public testing::Test {
 protected:
  void* open(int rank) {
    void* communicator = counter->open_communicator();
    counter->describe_communicator(communicator, {0xabc, rank, 1 << 20});
    return communicator;
  }

  std::unique_ptr<RankMemory> memory = std::make_unique<RankMemory>();
  std::unique_ptr<Counter> counter = std::make_unique<Counter>(*memory, 7);
};

// Events 0 to 2 start the channels, and 3 to 5 stop them; 6 stops the first once more. A stop before its start comes
// with a null handle, as it does from NCCL.
TEST_F(Races, EveryOrderOfAnOperationsEventsFinishesItExactlyWhenAllChannelsHaveStopped) {
  void* world = open(0);
  std::array order = {0, 1, 2, 3, 4, 5, 6};
  std::uint64_t index = 0;
  do {
    void* operation = counter->enqueue(world, {.channels = 3});
    const SharedOperation& entry = memory->operations.at(++index % ring_size);
    std::array<void*, 3> channels{};
    unsigned stopped = 0;
    for (const int event : order) {
      const int id = event % 3;
      if (event < 3) {
        channels.at(id) = counter->start_channel(operation, id, 100 + id);
      } else {
        counter->stop_channel(channels.at(id), 200 + id);
        if (channels.at(id) != nullptr) stopped |= 1U << id;
      }
      ASSERT_EQ(memory->queues[0].started == index, channels != decltype(channels){});
      ASSERT_EQ(memory->queues[0].finished == index, stopped == 7);
      ASSERT_EQ(entry.finished_ns, stopped == 7 ? 202 : 0);
    }
    ASSERT_EQ(entry.started_ns, 100);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Races, ChannelsOnThreadsOfTheirOwnFinishEveryOperation) {
  void* world = open(0);
  std::vector<void*> operations(2000);
  for (void*& operation : operations) operation = counter->enqueue(world, {.channels = 4});
  on_threads(4, [&](int id) {
    for (void* operation : operations) counter->stop_channel(counter->start_channel(operation, id, 100 + id), 200 + id);
  });

  EXPECT_EQ(counts_of(memory->queues[0]), (Counts{2000, 2000, 2000}));
  for (int number = 1; number <= 2000; ++number) {
    ASSERT_EQ(memory->operations.at(number).started_ns, 100);
    ASSERT_EQ(memory->operations.at(number).finished_ns, 203);
  }
}

TEST_F(Races, ThreadsThatMeetANewPeerTogetherShareOneQueue) {
  void* world = open(0);
  on_threads(4, [&](int) {
    for (int peer = 1; peer <= 1000; ++peer) counter->enqueue(world, {.kind = QueueKind::sends, .peer = peer});
  });

  const auto shared_by_all = [](const SharedQueue& queue) { return queue.ready == 1 && queue.enqueued == 4; };
  EXPECT_EQ(std::ranges::count_if(memory->queues, shared_by_all), 1000);
  EXPECT_EQ(std::ranges::count_if(memory->queues, [](const SharedQueue& queue) { return queue.ready == 1; }), 1001);
}

// All that belongs to an operation carries its mark, so an entry that mixes two shows it.
int mixed_entries(const RankMemory& memory) {
  int mixed = 0;
  for (const SharedOperation& entry : memory.operations) {
    const std::uint64_t number = entry.number;
    const std::uint64_t mark = entry.signature;
    const std::uint64_t enqueued = entry.enqueued_ns;
    const std::uint64_t started = entry.started_ns;
    const std::uint64_t finished = entry.finished_ns;
    if (number == 0 || entry.number != number) continue;
    if (enqueued != mark || (started != 0 && started != mark) || (finished != 0 && finished != mark)) ++mixed;
  }
  return mixed;
}

int queues_out_of_order(const RankMemory& memory) {
  return static_cast<int>(std::ranges::count_if(memory.queues, [](const SharedQueue& queue) {
    return !std::ranges::is_sorted(counts_of(queue), std::greater{});
  }));
}

struct MarkedHandle {
  void* handle = nullptr;
  std::uint64_t mark = 0;
};

// Takes handles at random from all that it has had, so that they come late, twice, never, or as the wrong kind.
void drive_at_random(Counter& counter, void* communicator, std::uint64_t seed, std::uint64_t steps) {
  std::mt19937_64 random(seed);
  std::vector<MarkedHandle> held = {{}};
  for (std::uint64_t step = 1; step <= steps; ++step) {
    const std::size_t reach = random() % 2 == 0 ? std::min<std::size_t>(held.size(), 4) : held.size();
    const MarkedHandle some = held[held.size() - 1 - random() % reach];
    const std::uint64_t mark = seed << 32 | step;
    const auto kind = static_cast<QueueKind>(random() % 3);
    const int peer = kind == QueueKind::collectives ? -1 : static_cast<int>(random() % 2000);
    const auto channel = static_cast<std::uint32_t>(random() % 3);
    switch (random() % 5) {
      case 0:
      case 1:
        held.push_back({counter.enqueue(communicator, {kind, peer, mark, channel, mark}), mark});
        break;
      case 2:
        held.push_back({counter.start_channel(some.handle, channel, some.mark), some.mark});
        break;
      case 3:
        counter.stop_channel(some.handle, some.mark);
        break;
      default:
        counter.close_communicator(some.handle);
    }
  }
}

TEST_F(Races, AReaderSeesWholeEntriesAndOrderedCountsWhateverTheWritersDo) {
  std::atomic<int> writing = 4;
  int mixed = 0;
  int out_of_order = 0;
  on_threads(5, [&](int thread) {
    if (thread > 0) {
      drive_at_random(*counter, open(thread), thread, 25'000);
      --writing;
      return;
    }
    for (bool last = false; !last;) {
      last = writing == 0;
      mixed += mixed_entries(*memory);
      out_of_order += queues_out_of_order(*memory);
    }
  });

  EXPECT_EQ(mixed, 0);
  EXPECT_EQ(out_of_order, 0);
  EXPECT_GT(memory->queues_used, most_queues);
  EXPECT_GT(memory->operations_used, 2 * ring_size);
  std::uint64_t enqueued = 0;
  for (const SharedQueue& queue : memory->queues) enqueued += queue.enqueued;
  EXPECT_EQ(enqueued, memory->operations_used);
}

TEST_F(Races, DamagedHandlesKeepTheCountsInOrder) {
  void* world = open(0);
  on_threads(2, [&](int seed) {
    std::mt19937_64 random(seed);
    const auto damaged = [&](void* handle) {
      return std::bit_cast<void*>(std::bit_cast<std::uint64_t>(handle) ^ (std::uint64_t{1} << random() % 64));
    };
    for (int step = 0; step < 5000; ++step) {
      void* operation = counter->enqueue(world, {});
      counter->enqueue(damaged(world), {});
      counter->stop_channel(damaged(counter->start_channel(damaged(operation), 0, 1)), 2);
    }
  });

  EXPECT_EQ(queues_out_of_order(*memory), 0);
  EXPECT_EQ(memory->queues[0].enqueued, 10'000);
}

TEST(ConcurrentInits, ShareOneMemory) {
  setenv(watch_variable, "1:races", 1);
  int mask = 0;
  on_threads(8, [&](int rank) {
    void* context = nullptr;
    void* operation = nullptr;
    const EventV5 event{.type = collective_event, .rank = rank};
    ncclProfiler_v5.init(&context, 0xabc, &mask, nullptr, 1, 8, rank, nullptr);
    ncclProfiler_v5.start_event(context, &operation, &event);
    ncclProfiler_v5.finalize(context);
  });

  const std::vector<int> files = descriptors_named("1:races");
  ASSERT_EQ(files.size(), 1);
  const auto& shared = *static_cast<RankMemory*>(mmap(nullptr, sizeof(RankMemory), PROT_READ, MAP_SHARED, files[0], 0));
  EXPECT_EQ(shared.format, rank_memory_format);
  EXPECT_EQ(shared.operations_used, 8);
  EXPECT_EQ(std::ranges::count_if(shared.queues, [](const SharedQueue& queue) { return queue.closed == 1; }), 8);
}

}  // namespace
}  // namespace sanity::watch
